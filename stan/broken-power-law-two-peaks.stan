// A broken power law with two Gaussian peaks, no spin model (GWTC-4)
functions {
  #include pysiren/functions.stan
}
data {
  #include pysiren/data.stan
}
transformed data {
  #include pysiren/grids.stan
  real w0 = -1, wa = 0, Xi0 = 1, n = 2;  // a cosmological constant, and general relativity
  real m_max = 300;
}
parameters {
  real<lower=10, upper=200> H0;
  real<lower=0, upper=1> Om;
  real<lower=-4, upper=12> alpha_1;
  real<lower=-4, upper=12> alpha_2;
  real<lower=20, upper=50> m_break;
  real<lower=0, upper=1> lambda_g_low;
  real<lower=5, upper=20> mu_g_low;
  real<lower=0, upper=10> sigma_g_low;
  real<lower=0, upper=1> lambda_g_high;
  real<lower=25, upper=60> mu_g_high;
  real<lower=0, upper=10> sigma_g_high;
  real<lower=3, upper=10> m_min_1;
  real<lower=0, upper=10> delta_m_1;
  real<lower=3, upper=10> m_min_2;
  real<lower=0, upper=10> delta_m_2;
  real<lower=-2, upper=7> beta;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: a broken power law plus two Gaussians. The secondary has a low edge of its own.
    vector[G] primary
        = (fdim(1, lambda_g_low + lambda_g_high)
           * broken_power_law(m, -alpha_1, -alpha_2, m_break, m_min_1, m_max, softness)
           + lambda_g_low * gaussian_peak(m, mu_g_low, sigma_g_low, m_min_1, softness)
           + lambda_g_high * gaussian_peak(m, mu_g_high, sigma_g_high, m_min_1, softness))
          .* taper(m, m_min_1, delta_m_1, softness);
    vector[G] secondary = power(m, beta) .* taper(m, fmin(m_min_2, m_min_1), delta_m_2, softness);
    vector[N] p_mass = paired(primary, secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

    // Spin: isotropic and uniform in magnitude, which is what p_spin is measured against.
    vector[N] p_spin = ones_vector(N);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  target += at_most(lambda_g_low + lambda_g_high, 1, softness);  // so the shares are flat Dirichlet
  target += at_most(m_min_2, m_min_1, 5 * softness);
  target += log_likelihood;
}
