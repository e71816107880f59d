// Every function that a model can call.
//
// Functions of vectors are written so that stanc keeps them in its fast struct-of-arrays layout:
// no element access, no overloading, abs() in place of fmin(), and rep_vector(s, n) wherever a
// parameter meets a vector that may be data. fma() stands in for a parameter times a vector,
// whose gradient is several times slower.
#include functions/tables.stan
#include functions/edges.stan
#include functions/normal.stan
#include functions/mass.stan
#include functions/spin.stan
#include functions/cosmology.stan
#include functions/priors.stan
#include functions/likelihood.stan

// stanc inlines every function that is not overloaded. Functions of vectors need that to stay fast;
// these loops do not, and an empty overload of each makes translating a model four times quicker.
void guarded_log_likelihood() {}
void integrate_distance() {}
void interpolate_sorted() {}
void log1p_redshift() {}
void log_uniform_rate_factor() {}
void moving_peak_nodes() {}
void normal_mass() {}
void power_integral() {}
void redshift_ticks() {}
void scaled_log_tail() {}
void siren_log_term() {}
void source_cells() {}
void spline_basis() {}
void tapered_normal_mass() {}
void total_fall() {}
void variable_values() {}
void warp() {}
