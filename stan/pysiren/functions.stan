// Every function that a model can call.
//
// Functions of vectors are written so that stanc keeps them in its fast struct-of-arrays layout:
// no element access, no overloading, abs() in place of fmin(), and rep_vector(s, n) wherever a
// parameter meets a vector that may be data. fma() stands in for a parameter times a vector,
// whose gradient is several times slower.
#include pysiren/functions/tables.stan
#include pysiren/functions/edges.stan
#include pysiren/functions/normal.stan
#include pysiren/functions/mass.stan
#include pysiren/functions/spin.stan
#include pysiren/functions/cosmology.stan
#include pysiren/functions/evolution.stan
#include pysiren/functions/galaxies.stan
#include pysiren/functions/priors.stan
#include pysiren/functions/likelihood.stan
#include pysiren/functions/coverage.stan

// stanc inlines every function that is not overloaded. Functions of vectors need that to stay fast;
// these loops do not, and an empty overload of each makes translating a model four times quicker.
void at_most() {}
void dark_energy_scale() {}
void distances() {}
void divided() {}
void expansion_rate() {}
void frame_stretch() {}
void integrate_distance() {}
void interpolate_sorted() {}
void least_rising() {}
void log1p_redshift() {}
void log_coverage_factor() {}
void log_guard() {}
void log_sums() {}
void log_uniform_rate_factor() {}
void log_wall() {}
void log_wave_distances() {}
void los_cells() {}
void los_offsets() {}
void noise_measures() {}
void normal_mass() {}
void planck_mass_running() {}
void power_integral() {}
void propagation() {}
void redshift_ticks() {}
void rising() {}
void scaled_log_tail() {}
void siren_log_term() {}
void source_cells() {}
void spline_basis() {}
void stretched_cells() {}
void volume_element() {}
