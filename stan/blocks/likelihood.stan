// Weighs every sample by p_mass, p_spin and psi, and sums over each event and the injections.
vector[B] node_weight = psi .* exp(-2 * node_log1p_z)
                        .* volume_element(node_z, node_distance, H0_redshift, Om, w0, wa, Xi0, n);
vector[N] weight = p_mass .* interpolate(node_weight, distance_cell, distance_position);
if (n_with_spins == N) {
  weight = weight .* p_spin;
} else {
  weight = weight .* (p_spin .* has_spins + (1 - has_spins));
}
vector[N] weight_squared = square(weight);
array[n_groups] real group_mean = group_sums(weight, sum_factor, group_start);
array[n_groups] real group_square = group_sums(weight_squared, square_factor, group_start);

real log_sirens = siren_log_term(variable[siren_variable], table_log_z, distance_table, siren_z,
                                 siren_log_distance, siren_log_likelihood);

if (reporting) {
  scalars[1] = violation;
  scalars[2] = log_sirens;
  totals[1] = group_mean;
  totals[2] = group_square;
#include generated/reports.stan
  if (reporting_weights) {
    weights = weight;
  }
} else {
  array[n_groups] real group_noise = group_sums(weight_squared, noise_factor, group_start);
  log_target = guarded_log_likelihood(group_mean, group_square, group_noise, samples_drawn,
                                      inverse_max_variance, min_event_neff, min_injection_neff,
                                      guard_steepness)
               + log_uniform_rate_factor(observing_time * group_mean[E + 1], E, max_rate)
               + log_sirens - 0.5 * square(violation);
}
