// From the samples' weights to the sampler's target.

/** The sum of factor .* x over each group. Group g is elements start[g] to start[g+1] - 1. */
array[] real group_sums(vector x, vector factor, array[] int start) {
  array[size(start) - 1] real sums;
  for (g in 1:size(start) - 1) {
    sums[g] = dot_product(factor[start[g]:start[g + 1] - 1], x[start[g]:start[g + 1] - 1]);
  }
  return sums;
}

/**
 * ln 1 / (1 + ratio^steepness): a wall at ratio = 1 that the sampler can feel coming. Far beyond,
 * it rises in proportion, because what a population gains by slipping between samples has no bound.
 */
real log_wall(real ratio, real steepness) {
  return ratio > 1e-3 ? -log1p_exp(steepness * log(ratio)) - 5 * fdim(ratio, 2) : 0.0;
}

/**
 * ln L = sum of ln mean[event] - E ln mean[injections], behind the sampler's form of the guard:
 * walls on the variance of ln L and on the effective sample counts. A zero removes a wall.
 * One more wall keeps the sampler from populations that slip between a subset's samples.
 *
 * @param mean, squares the sums of w / drawn and of its square: E events, then the injections
 * @param noise like squares, for the variance that compression adds, over its allowance
 * @param drawn how many samples each had; an event with one sample is known exactly
 */
real guarded_log_likelihood(array[] real mean, array[] real squares, array[] real noise,
                            array[] real drawn, real inverse_max_variance, real min_event_neff,
                            real min_injection_neff, real steepness) {
  int E = size(mean) - 1;
  real selection_variance = squares[E + 1] / square(mean[E + 1]) - inv(drawn[E + 1]);
  real total_variance = square(E) * selection_variance;
  real total_noise = square(E) * noise[E + 1] / square(mean[E + 1]);
  real result = log_wall(min_injection_neff * selection_variance, steepness) - E * log(mean[E + 1]);
  for (e in 1:E) {
    result += log(mean[e]);
    if (drawn[e] > 1) {
      real inverse_neff = squares[e] / square(mean[e]);
      total_variance += inverse_neff - inv(drawn[e]);
      total_noise += noise[e] / square(mean[e]);
      result += log_wall(min_event_neff * inverse_neff, steepness);
    }
  }
  return result + log_wall(inverse_max_variance * total_variance, steepness)
         - log1p_exp(10 * (total_noise - 1));
}

/**
 * ln of the factor that turns the 1/R prior on the local rate into a uniform one on [0, max_rate],
 * for `events` detections in a sensitive volume-time `vt`. A max_rate of 0 keeps the 1/R prior.
 */
real log_uniform_rate_factor(real vt, int events, real max_rate) {
  if (max_rate == 0) {
    return 0;
  }
  return log(gamma_p(events + 1, max_rate * vt) + 1e-300) + log(events / (vt * max_rate));
}

/**
 * The bright sirens' ln L, each at the distance that the model gives to its host's redshift.
 *
 * @param table_log_z, table_log_distance ln(H0 d_GW / c) against ln z
 * @param log_distance, log_likelihood for each siren, a table of ln L against ln(d_GW / Mpc)
 */
real siren_log_term(real H0, array[] real table_log_z, array[] real table_log_distance,
                    array[] real z, array[,] real log_distance, array[,] real log_likelihood) {
  real result = 0;
  for (s in 1:size(z)) {
    real at_host = log(hubble_distance(H0))
                   + interpolate_sorted(table_log_z, table_log_distance, {log(z[s])})[1];
    result += interpolate_sorted(log_distance[s], log_likelihood[s], {at_host})[1];
  }
  return result;
}
