// Declare parameters, give their priors in `model`, and edit p_mass, p_spin and psi. They can use:
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
// Power Law + Peak masses, no spin model (Tong, Fishbach & Thrane 2025, arXiv:2502.10780)
// Edited: the maximum mass is m_max (1+z)^m_max_slope.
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
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
  real<lower=-1, upper=1> m_max_slope;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: a power law plus a Gaussian, tabulated on the grid m (Tong et al. eq. 6-8).
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    #include pysiren/evolving.stan
    vector[n_all] top = m_max * exp(m_max_slope * log1p(all_z));
    vector[n_all] continuum = varying_power_law(all_m1, rep_vector(-alpha, n_all),
                                                rep_vector(m_min, n_all), top, softness);
    vector[n_all] peak = gaussian_peak(all_m1, mu_g, sigma_g, m_min, softness);
    vector[n_all] primary = ((1 - lambda_g) * continuum + lambda_g * peak)
                            .* interpolate(low_edge, all_m1_cell, all_m1_position);
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[N] p_mass = normalised_by_z(primary, slice_dm, slice_cell, slice_position)
                       .* given_primary(secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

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
