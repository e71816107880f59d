// FullPop-4.0: neutron stars and black holes together, no spin model (LVK, arXiv:2509.04348)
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
  vector[N] log_q = log(mass_ratio);
}
parameters {
  real<lower=10, upper=200> H0;
  real<lower=-4, upper=12> alpha_1, alpha_2, beta_1, beta_2;
  real<lower=0.4, upper=1.4> m_min;
  real<lower=0.01, upper=1> delta_min;
  real<lower=50, upper=200> m_max;
  real<lower=0.001, upper=1> delta_max;
  real<lower=0, upper=1> lambda_g, lambda_low;
  real<lower=5, upper=150> mu_g_low, mu_g_high;
  real<lower=0.4, upper=5> sigma_g_low;
  real<lower=0.4, upper=10> sigma_g_high;
  real<lower=1.5, upper=3> gap_low;
  real<lower=5, upper=9> gap_high;
  real<lower=0.01, upper=2> delta_gap_low, delta_gap_high;
  real<lower=0, upper=1> gap_depth;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: one spectrum, a broken power law with two Gaussians, tapered and with a gap cut out.
    real middle = (gap_low + delta_gap_low + gap_high - delta_gap_high) / 2;
    real low_end = mu_g_low + 5 * sigma_g_low;
    real high_end = mu_g_high + 5 * sigma_g_high;
    vector[G] continuum
        = (1 - lambda_g) * broken_power_law(m, -alpha_1, -alpha_2, middle, m_min, m_max, softness);
    vector[G] low_peak = lambda_g * lambda_low * below(m, low_end, softness)
                         .* gaussian_peak(m, mu_g_low, sigma_g_low, m_min, softness);
    vector[G] high_peak = lambda_g * (1 - lambda_low) * below(m, high_end, softness)
                          .* gaussian_peak(m, mu_g_high, sigma_g_high, m_min, softness);
    vector[G] ends = taper(m, m_min, delta_min, softness)
                     .* upper_taper(m, fmax(m_max, fmax(low_end, high_end)), delta_max, softness);
    vector[G] gap = 1 - gap_depth * taper(m, gap_low, delta_gap_low, softness)
                        .* upper_taper(m, gap_high, delta_gap_high, softness);
    vector[G] spectrum = (continuum + low_peak + high_peak) .* ends .* gap;

    // Two masses pair as q^beta, with beta_2 if the lighter lies above the middle of the gap.
    vector[G] is_heavy = above(m, middle, softness);
    real pairs = switched_pair_count(spectrum, is_heavy, beta_1, beta_2, m, dm);
    vector[N] beta = interpolate(fma(beta_2 - beta_1, is_heavy, beta_1), m2_cell, m2_position);
    vector[N] p_mass = interpolate(fma(inv(pairs), spectrum, 0), m1_cell, m1_position)
                       .* interpolate(spectrum, m2_cell, m2_position) .* exp(beta .* log_q);

    // Spin: isotropic and uniform in magnitude, which is what p_spin is measured against.
    vector[N] p_spin = ones_vector(N);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  delta_min ~ log_uniform(0.01, 1);
  delta_max ~ log_uniform(0.001, 1);
  delta_gap_low ~ log_uniform(0.01, 2);
  delta_gap_high ~ log_uniform(0.01, 2);
  target += at_most(mu_g_low, mu_g_high, 50 * softness);
  target += log_likelihood;
}
