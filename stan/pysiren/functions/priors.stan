// Priors and constraints, for the model block.

/** Flat in the logarithm. Declare x with the same bounds. */
real log_uniform_lpdf(real x, real low, real high) {
  return -log(x * log(high / low));
}

real log_uniform_lpdf(vector x, real low, real high) {
  return -sum(log(x * log(high / low)));
}

/**
 * Added to the target, this cuts the prior to a <= b. Give a multiple of `softness` as the leeway:
 * the sampler may overstep by about that much, and the posterior does not.
 */
real at_most(real a, real b, real leeway) {
  if (a <= b) {
    return 0;
  }
  return leeway < 1e-8 ? negative_infinity() : -0.5 * square((a - b) / leeway);
}

/** at_most() for a table of ln(distance), which must not fall as the redshift grows. */
real rising(array[] real log_distance, real softness) {
  real fall = 0;
  for (k in 2:size(log_distance)) {
    if (log_distance[k] < log_distance[k - 1]) {
      fall += log_distance[k - 1] - log_distance[k];
    }
  }
  return at_most(fall, 0, softness / 2);
}
