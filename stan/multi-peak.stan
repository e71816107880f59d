// A power law with two Gaussian peaks, no spin model (Abbott et al. 2021, arXiv:2010.14533)
functions {
  #include pysiren/functions.stan
}
data {
  #include pysiren/data.stan
}
transformed data {
  #include pysiren/grids.stan
  real w0 = -1, wa = 0, Xi0 = 1, n = 2;  // a cosmological constant, and general relativity
}
parameters {
  real<lower=10, upper=200> H0;
  real<lower=0, upper=1> Om;
  real<lower=-4, upper=12> beta;
  real<lower=2, upper=10> m_min;
  real<lower=0, upper=10> delta_m;
  real<lower=1.5, upper=12> alpha;
  real<lower=50, upper=200> m_max;
  real<lower=0, upper=1> lambda_g;
  real<lower=0, upper=1> lambda_low;
  real<lower=7, upper=12> mu_g_low;
  real<lower=0.4, upper=5> sigma_g_low;
  real<lower=20, upper=50> mu_g_high;
  real<lower=0.4, upper=10> sigma_g_high;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: a power law plus two Gaussians, tabulated on the grid m.
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    vector[G] peaks
        = lambda_low * gaussian_peak(m, mu_g_low, sigma_g_low, m_min, softness)
          + (1 - lambda_low) * gaussian_peak(m, mu_g_high, sigma_g_high, m_min, softness);
    vector[G] primary = ((1 - lambda_g) * power_law(m, -alpha, m_min, m_max, softness)
                         + lambda_g * peaks) .* low_edge;
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[N] p_mass = paired(primary, secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

    // Spin: isotropic and uniform in magnitude, which is what p_spin is measured against.
    vector[N] p_spin = ones_vector(N);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  target += log_likelihood;
}
