// Truncated normal densities. None of them cuts at its limits: samples lie inside the limits
// already (spins), or the caller multiplies by an edge (masses).

/** ln of the standard normal's mass above `a`, plus max(a, 0)^2 / 2: finite for every a. */
real scaled_log_tail(real a) {
  real result;
  if (a < 25) {
    result = log(0.5 * erfc(a / sqrt2())) + 0.5 * square(fmax(a, 0));
  } else {
    result = log1p(3 / a ^ 4 - inv_square(a)) - log(a * sqrt(2 * pi()));
  }
  return result;
}

/** The mass of N(mu, sigma) in [low, high]. */
real normal_mass(real mu, real sigma, real low, real high) {
  real off_centre = abs(mu - (low + high) / 2);
  real reach = (high - low) / 2;
  return 0.5 * (erfc((off_centre - reach) / (sqrt2() * sigma))
                - erfc((off_centre + reach) / (sqrt2() * sigma))) + 1e-150;
}

/** N(x | mu, sigma), normalised on [low, high]. */
vector truncated_normal(vector x, real mu, real sigma, real low, real high) {
  return exp(fma(-0.5 / square(sigma), square(x - rep_vector(mu, rows(x))),
                 -log(sqrt(2 * pi()) * sigma * normal_mass(mu, sigma, low, high))));
}

/** truncated_normal() with a mean and a width for each element. */
vector varying_normal(vector x, vector mu, vector sigma, real low, real high) {
  vector[rows(x)] scale = inv(sqrt2() * sigma);
  vector[rows(x)] off_centre = abs(mu - (low + high) / 2);
  real reach = (high - low) / 2;
  vector[rows(x)] inside = erfc((off_centre - reach) .* scale)
                           - erfc((off_centre + reach) .* scale);
  return (2 / sqrt(pi())) * exp(-square((x - mu) .* scale)) .* scale ./ (inside + 1e-150);
}

/**
 * The shape of a standard normal that is cut off below `cut`, at `height` above the cut.
 * Its integral is sqrt(2 pi) exp(scaled_log_tail(cut)), so it never overflows or vanishes.
 */
vector cut_normal_shape(vector height, vector cut) {
  vector[rows(cut)] y = positive_part(height);
  vector[rows(cut)] into_tail = positive_part(cut);
  return exp(-0.5 * square(y + cut - into_tail) - y .* into_tail);
}

/**
 * The mean of S(height, width) under the standard normal that is cut off below `cut`.
 * By parts, this is the normal's survival function averaged over the rise of S.
 */
real tapered_normal_mass(real cut, real width) {
  real result = 1;
  if (cut + width > -6) {
    int bins = 32;
    real log_tail = scaled_log_tail(cut) - 0.5 * square(fmax(cut, 0));
    result = 0;
    for (k in 1:bins) {
      real a = cut + width * (k - 0.5) / bins;
      real rise = (k == bins ? 1.0 : inv_logit(bins * (inv(bins - k) - inv(k))))
                  - (k == 1 ? 0.0 : inv_logit(bins * (inv(bins - k + 1) - inv(k - 1))));
      result += rise * exp(scaled_log_tail(a) - 0.5 * square(fmax(a, 0)) - log_tail);
    }
  }
  return result;
}
