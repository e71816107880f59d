// What pysiren adds to a program in order to run it: see pysiren/engine/derive.py.

// Priors and fixed values are data, so that options need no compiling. Each slot holds the free
// parameter that its source numbers or, if that is 0, its fixed value.
int pysiren_n_slots;
array[pysiren_n_slots] int pysiren_source;
array[pysiren_n_slots] real pysiren_fixed;
int pysiren_n_free;
array[pysiren_n_free] real pysiren_low;
array[pysiren_n_free] real pysiren_high;
array[pysiren_n_free] int pysiren_is_log;
array[pysiren_n_free] real pysiren_mean;
array[pysiren_n_free] real pysiren_precision;  // of a normal prior, else 0
array[pysiren_n_slots] int pysiren_as_written;  // whether the program's own prior on it applies

// What this run is for. With all of them 0, the target is the prior.
int pysiren_sampling;    // the likelihood is in the target
int pysiren_summing;     // write each group's sums
int pysiren_weighing;    // and each sample's weight
int pysiren_auditing;    // and the sums of p_mass and p_spin apart
int pysiren_finishing;   // write ln L, from sums that are given
int pysiren_generating;  // write the program's transformed parameters
int pysiren_n_probes;    // the target's gradient along these is the parameters' values
