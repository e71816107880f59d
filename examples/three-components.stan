// Declare parameters, give their priors in `model`, and edit p_mass, p_spin and psi. They can use:
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
// Power Law + Peak masses, no spin model (Tong, Fishbach & Thrane 2025, arXiv:2502.10780)
// Edited: a power law and two Gaussians, whose shares sum to 1 and whose means are in order.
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
  simplex[3] share;
  ordered[2] mu;
  array[2] real<lower=0.4, upper=10> sigma;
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
    vector[G] low = gaussian_peak(m, mu[1], sigma[1], m_min, softness);
    vector[G] high = gaussian_peak(m, mu[2], sigma[2], m_min, softness);
    vector[G] primary = (share[1] * continuum + share[2] * low + share[3] * high) .* low_edge;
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
  mu ~ normal([10, 35], [3, 8]);
  target += log_likelihood;
}
