// ln L from the weights, with the guard, the prior on the rate and the bright sirens.
vector[N] weight_squared = square(sample_weight);
array[n_groups] real group_mean = group_sums(sample_weight, sum_factor, group_start);
array[n_groups] real group_square = group_sums(weight_squared, square_factor, group_start);
array[n_groups] real group_noise = zeros_array(n_groups);
if (n_noisy) {
  group_noise = group_sums(weight_squared, noise_factor, group_start);
}
log_likelihood
    = log_sums(group_mean[:E + 1])
      + log_guard(group_mean[:E + 1], group_square, group_noise, samples_drawn, guard_limits,
                  guard_shape)
      + log_uniform_rate_factor(observing_time * group_mean[E + 1], E, max_rate)
      + siren_log_term(table_log_z, log_wave_distances(distance_table, table_log_z, H0_sirens),
                       siren_z, siren_log_distance, siren_log_likelihood)
      + rising(least_rising(distance_table, table_z), softness);
if (n_groups > E + 1) {
  log_likelihood += log_coverage_factor(group_mean[E + 2] / group_mean[E + 1], E);
}
