// The catalog, the grids and the guard. `pysiren stan` writes their values.

// Samples, in groups: the E events, the injections, and perhaps stand-ins for those beyond them.
int N;
int E;
int n_groups;
array[n_groups + 1] int group_start;
vector[N] m1_det;
vector[N] m2_det;
vector[N] distance;
vector[N] sum_factor;     // multiplicity * distance^2 / (reference density * samples drawn)
vector[N] square_factor;  // the same for the sum of squared weights
int n_noisy;              // N for a compressed catalog, else 0
vector[n_noisy] noise_factor;  // the same for the variance that compression adds, over its allowance
array[E + 1] real samples_drawn;
int n_with_spins;         // the samples after these carry no spins
int uses_chi_eff;
int uses_spin_vectors;
vector[uses_chi_eff * N] chi_eff;
vector[uses_chi_eff * N] isotropic_chi_eff;  // the density of chi_eff for isotropic spins
vector[uses_spin_vectors * N] a_1;
vector[uses_spin_vectors * N] a_2;
vector[uses_spin_vectors * N] cos_tilt_1;
vector[uses_spin_vectors * N] cos_tilt_2;

// Source-frame masses and distances, each even in the logarithm, and the blur of sharp edges.
int G;
vector[G] m;
int B;
vector[B] node_distance;
real softness;

// The distance nodes at which an evolving density is normalised, on every slice_stride-th mass.
int n_slices;
array[n_slices] int slice_node;
int slice_stride;

// ln(H0 d_L / c) against redshift, for table_cosmology = (Om, w0, wa).
int n_table;
array[n_table] real table_z;
array[n_table] real table_log_distance;
array[3] real table_cosmology;

// The guard, as in log_guard(), and the top of a uniform prior on the rate. Zero turns one off.
array[3] real guard_limits;
array[2] real guard_shape;
real max_rate;
real observing_time;

// Bright sirens: ln L against the host's distance.
int n_sirens;
int n_siren_nodes;
array[n_sirens, n_siren_nodes] real siren_log_distance;
array[n_sirens, n_siren_nodes] real siren_log_likelihood;
array[n_sirens] real siren_z;

// Galaxies: the hosts' density contrast along n_los lines of sight, one table after another.
int n_los;
array[n_los + 1] int los_start;
vector[los_start[n_los + 1] - 1] los_contrast;
real los_spacing;                     // of the nodes, in ln(H0 d_L / c)
array[n_los ? N : 0] int los_number;  // each sample's table
vector[n_los ? N : 0] los_position;   // nodes past its start, before los_offsets() shifts it down
