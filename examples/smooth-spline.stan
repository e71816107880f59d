// Declare parameters, give their priors in `model`, and edit p_mass, p_spin and psi. They can use:
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
// Power Law + Spline masses with the LVK's Default spins (Li et al. 2024, arXiv:2406.11607)
// Edited: the spline's values are a random walk, whose step `roughness` is inferred.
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
  real<lower=0> roughness;
  vector[13] steps;
  real<lower=0, upper=1> zeta_t;
  real<lower=0.1, upper=4> sigma_t;
  real<lower=0, upper=1> mu_a;
  real<lower=0.04, upper=0.5> sigma_a;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  vector[13] f = roughness * cumulative_sum(steps);
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: a power law, bent by a cubic spline through the values f.
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    vector[G] primary = power_law(m, -alpha, m_min, m_max, softness) .* exp(mass_spline * f)
                        .* low_edge;
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[N] p_mass = paired(primary, secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

    // Spin: the LVK's Default model, with Beta magnitudes.
    vector[N] p_spin = beta_magnitudes(log_a, log1m_a, mu_a, sigma_a)
                       .* aligned_tilts(cos_tilt_1, cos_tilt_2, zeta_t, sigma_t);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  roughness ~ exponential(2);
  steps ~ std_normal();
  target += at_most(sigma_a, sqrt(mu_a * (1 - mu_a)), softness / 2);  // or it is no Beta density
  target += log_likelihood;
}
