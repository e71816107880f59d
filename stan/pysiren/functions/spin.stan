// Spin densities, each divided by that of isotropic spins uniform in magnitude on [0, 1].

/**
 * Both tilts isotropic, or with probability zeta both nearly aligned (Talbot & Thrane 2017):
 * 1 - zeta + 4 zeta N(cos_tilt_1 | 1, sigma, -1, 1) N(cos_tilt_2 | 1, sigma, -1, 1).
 */
vector aligned_tilts(vector cos_tilt_1, vector cos_tilt_2, real zeta, real sigma) {
  real height = 4 * zeta / (2 * pi() * square(sigma * normal_mass(1, sigma, -1, 1)));
  vector[rows(cos_tilt_1)] aligned = exp(rep_vector(-0.5 / square(sigma), rows(cos_tilt_1))
                                         .* (square(1 - cos_tilt_1) + square(1 - cos_tilt_2)));
  return fma(height, aligned, 1 - zeta);
}

/**
 * Two independent Beta magnitudes with mean mu and standard deviation sigma < sqrt(mu (1 - mu)).
 *
 * @param log_a ln a_1 + ln a_2
 * @param log1m_a ln(1 - a_1) + ln(1 - a_2)
 */
vector beta_magnitudes(vector log_a, vector log1m_a, real mu, real sigma) {
  // The floor keeps the density finite where the sampler overshoots the constraint.
  real concentration = fmax(mu * (1 - mu) / square(sigma) - 1, 1e-6);
  real shape_1 = mu * concentration;
  real shape_2 = (1 - mu) * concentration;
  return exp(rep_vector(shape_1 - 1, rows(log_a)) .* log_a
             + rep_vector(shape_2 - 1, rows(log_a)) .* log1m_a - 2 * lbeta(shape_1, shape_2));
}
