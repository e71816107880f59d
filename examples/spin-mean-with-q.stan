// Declare parameters, give their priors in `model`, and edit p_mass, p_spin and psi. They can use:
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
// peak, with effective spins that change at a transition mass (Tong et al. 2025, arXiv:2502.10780)
// Edited: below the transition, the mean of chi_eff is a straight line in the mass ratio.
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
  real<lower=-1, upper=1> mu_chi;
  real<lower=-2, upper=1> log10_sigma_chi;
  real<lower=0, upper=1> zeta;
  real<lower=0, upper=1> w;
  real<lower=-1, upper=1> mu_u;
  real<lower=-2, upper=1> log10_sigma_u;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
  real<lower=-2, upper=2> slope_q;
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

    // Spin: chi_eff is narrow below m_t and broad above it (eq. 11).
    #include pysiren/spin_frame.stan
    vector[N] is_heavy = interpolate(above(m, m_t, softness), spin_m1_cell, spin_m1_position);
    vector[N] mean_chi = mu_chi + slope_q * (q - 0.75);
    vector[N] light = varying_normal(chi_eff, mean_chi, rep_vector(10 ^ log10_sigma_chi, N), -1, 1);
    real sigma_u = blurred(10 ^ log10_sigma_u, softness);
    vector[N] heavy = blend(truncated_normal(chi_eff, mu_u, sigma_u, -1, 1),
                            centred_uniform(chi_eff, w, softness), rep_vector(zeta, N));
    vector[N] p_spin = blend(light, heavy, is_heavy) ./ isotropic_chi_eff;

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  target += log_likelihood;
}
