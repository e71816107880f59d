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
