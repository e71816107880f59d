// peak, with spin magnitudes that change with mass (after Pierra et al. 2024, arXiv:2406.01679)
functions {
  #include pysiren/functions.stan
}
data {
  #include pysiren/data.stan
}
transformed data {
  #include pysiren/grids.stan
  real w0 = -1, wa = 0, Xi0 = 1, n = 2;  // a cosmological constant, and general relativity
  real Om = 0.3065;
}
parameters {
  real<lower=10, upper=200> H0;
  real<lower=-4, upper=12> beta;
  real<lower=2, upper=10> m_min;
  real<lower=0, upper=10> delta_m;
  real<lower=1.5, upper=12> alpha;
  real<lower=50, upper=200> m_max;
  real<lower=0, upper=1> lambda_g;
  real<lower=20, upper=50> mu_g;
  real<lower=0.4, upper=10> sigma_g;
  real<lower=20, upper=100> m_t;
  real<lower=1, upper=20> delta_m_t;
  real<lower=0.5, upper=1> lambda_a;
  real<lower=0, upper=1> mu_a_1, mu_a_2;
  real<lower=0.04, upper=0.5> sigma_a_1, sigma_a_2;
  real<lower=0, upper=1> zeta_t;
  real<lower=0.1, upper=4> sigma_t;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: a power law plus a Gaussian, tabulated on the grid m (Tong et al. eq. 6-8).
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    vector[G] continuum = power_law(m, -alpha, m_min, m_max, softness);
    vector[G] peak = gaussian_peak(m, mu_g, sigma_g, m_min, softness);
    vector[G] primary = ((1 - lambda_g) * continuum + lambda_g * peak) .* low_edge;
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[N] p_mass = paired(primary, secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

    // Spin: with its own mass, each black hole passes from one law of magnitudes to another.
    #include pysiren/spin_frame.stan
    vector[G] share = 1 - lambda_a * inv_logit(fma(inv(delta_m_t), rep_vector(m_t, G) - m, 0));
    real heavy_width = blurred(sigma_a_2, softness);
    vector[N] p_a_1 = blend(truncated_normal(a_1, mu_a_1, sigma_a_1, 0, 1),
                            truncated_normal(a_1, mu_a_2, heavy_width, 0, 1),
                            interpolate(share, spin_m1_cell, spin_m1_position));
    vector[N] p_a_2 = blend(truncated_normal(a_2, mu_a_1, sigma_a_1, 0, 1),
                            truncated_normal(a_2, mu_a_2, heavy_width, 0, 1),
                            interpolate(share, spin_m2_cell, spin_m2_position));
    vector[N] p_spin = p_a_1 .* p_a_2 .* aligned_tilts(cos_tilt_1, cos_tilt_2, zeta_t, sigma_t);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  target += log_likelihood;
}
