// Priors arrive as data, so that changing or fixing one needs no new executable.

/**
 * The value at which a prior has the quantile that `x` has in a standard normal.
 * The prior is flat on [low, high], flat in the logarithm, or normal(mu, sigma) truncated there.
 */
real prior_value(real x, int is_log, int is_normal, real low, real high, real mu, real sigma) {
  real value;
  if (is_log) {
    value = low * exp(log(high / low) * Phi(x));
  } else if (!is_normal) {
    value = low + (high - low) * Phi(x);
  } else if (is_inf(low) && is_inf(high)) {
    value = mu + sigma * x;
  } else {
    // Work from the nearer tail, where the quantile keeps its digits.
    int side = x > 0 ? -1 : 1;
    real near = 0.5 * erfc(-side * ((side > 0 ? low : high) - mu) / (sqrt2() * sigma));
    real far = 0.5 * erfc(-side * ((side > 0 ? high : low) - mu) / (sqrt2() * sigma));
    value = mu + side * sigma * inv_Phi(near + (far - near) * Phi(side * x));
  }
  return value;
}

/** A model's variables: each is fixed or, if its source is not 0, that coordinate's value. */
array[] real variable_values(array[] real coordinate, array[] int source, array[] real fixed,
                             array[] int is_log, array[] int is_normal, array[] real low,
                             array[] real high, array[] real mu, array[] real sigma) {
  array[size(source)] real value = fixed;
  for (v in 1:size(source)) {
    int s = source[v];
    if (s > 0) {
      value[v] = prior_value(coordinate[s], is_log[s], is_normal[s], low[s], high[s], mu[s],
                             sigma[s]);
    }
  }
  return value;
}

/**
 * Coordinates from the sampler's positions, and last the log of the Jacobian. Each is a rising
 * curve from its `origin`, whose slope changes smoothly at each of the `knots`. Then coordinate i
 * moves by shear[i, j] times coordinate j, where j is one that does not itself move.
 */
array[] real warp(array[] real position, array[] real knots, array[] real origin,
                  array[,] real slopes, array[,] real shear) {
  int n = size(position);
  array[n + 1] real result = rep_array(0.0, n + 1);
  for (i in 1:n) {
    real slope = slopes[i, 1];
    result[i] = origin[i] + slope * position[i];
    for (k in 1:size(knots)) {
      if (slopes[i, k + 1] != slopes[i, k]) {
        real beyond = 5 * (position[i] - knots[k]);
        result[i] += (slopes[i, k + 1] - slopes[i, k]) * log1p_exp(beyond) / 5;
        slope += (slopes[i, k + 1] - slopes[i, k]) * inv_logit(beyond);
      }
    }
    result[n + 1] += log(slope);
  }
  for (i in 1:n) {
    for (j in 1:n) {
      if (shear[i, j] != 0) {
        result[i] += shear[i, j] * result[j];
      }
    }
  }
  return result;
}
