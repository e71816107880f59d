// From the samples' weights to ln L.

/** The sum of factor .* x over each group. Group g is elements start[g] to start[g+1] - 1. */
array[] real group_sums(vector x, vector factor, array[] int start) {
  array[size(start) - 1] real sums;
  for (g in 1:size(start) - 1) {
    sums[g] = dot_product(factor[start[g]:start[g + 1] - 1], x[start[g]:start[g + 1] - 1]);
  }
  return sums;
}

/** ln L from the mean weights of E events and then of the injections. */
real log_sums(array[] real mean) {
  return sum(log(mean)) - size(mean) * log(mean[size(mean)]);
}

/**
 * The Monte-Carlo variance V of ln L, the largest 1 / N_eff of an event, and that of the injections.
 *
 * @param mean, squares the sums of w / drawn and of its square: E events, then the injections
 * @param drawn how many samples each had; an event with one sample is known exactly
 */
array[] real noise_measures(array[] real mean, array[] real squares, array[] real drawn) {
  int E = size(mean) - 1;
  real selection = fdim(squares[E + 1] / square(mean[E + 1]), inv(drawn[E + 1]));
  real total = square(E) * selection;
  real worst = 0;
  for (e in 1:E) {
    if (drawn[e] > 1) {
      real inverse_neff = squares[e] / square(mean[e]);
      total += fdim(inverse_neff, inv(drawn[e]));
      worst = fmax(worst, inverse_neff);
    }
  }
  return {total, worst, selection};
}

/**
 * A wall at x = 1 that the sampler can feel coming: ln of exp(-c max(x - 1, 0)^2) / (1 + x^p), with
 * shape = (p, c). Far beyond, it rises at least in proportion to x, because what a population gains
 * by slipping between samples has no bound.
 */
real log_wall(real x, array[] real shape) {
  if (x < 1e-3) {
    return 0;
  }
  return -log1p_exp(shape[1] * log(x)) - shape[2] * square(fdim(x, 1)) - 5 * fdim(x, 2);
}

/**
 * A wall for each of noise_measures(), where it times its element of `limits` is 1. One more keeps
 * the sampler from populations that slip between the samples of a subset.
 *
 * @param noise like squares, for the variance that compression adds, over its allowance
 */
real log_guard(array[] real mean, array[] real squares, array[] real noise, array[] real drawn,
               array[] real limits, array[] real shape) {
  int E = size(mean) - 1;
  array[3] real measures = noise_measures(mean, squares, drawn);
  real added = square(E) * noise[E + 1] / square(mean[E + 1]);
  for (e in 1:E) {
    added += noise[e] / square(mean[e]);
  }
  real result = added > 0 ? -log1p_exp(10 * (added - 1)) : 0.0;
  for (k in 1:3) {
    result += log_wall(limits[k] * measures[k], shape);
  }
  return result;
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
 * @param table_log_z, table_log_distance ln(d_GW / Mpc) against ln z
 * @param log_distance, log_likelihood for each siren, a table of ln L against ln(d_GW / Mpc)
 */
real siren_log_term(array[] real table_log_z, array[] real table_log_distance, array[] real z,
                    array[,] real log_distance, array[,] real log_likelihood) {
  real result = 0;
  for (s in 1:size(z)) {
    real at_host = interpolate_sorted(table_log_z, table_log_distance, {log(z[s])})[1];
    result += interpolate_sorted(log_distance[s], log_likelihood[s], {at_host})[1];
  }
  return result;
}
