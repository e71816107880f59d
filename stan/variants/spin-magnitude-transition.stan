// spin-magnitude-transition, with a Gaussian that can move: for --evolving-peak and --own-h0 peak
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
  real xi_z = 0;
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

    // Mass: a power law plus a Gaussian at mu_g (1 + xi_z z), normalised at every redshift.
    // The Gaussian can follow a Hubble constant of its own, which stretches it against the edges.
    #include pysiren/evolving.stan
    real H0_edges = H0_mass;
    real H0_peak = H0_mass;
    vector[B] peak_z
        = expm1(as_vector(log1p_redshift(node_log_distance, H0_peak, distance_table, table_log_z)));
    vector[B] stretch = (1 + peak_z) ./ exp(as_vector(mass_frame));
    vector[n_all] peak = drifting_peak(all_m1, mu_g * (1 + xi_z * peak_z) .* stretch, sigma_g * stretch,
                                       m_min, all_distance_cell, all_distance_position, softness);
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    vector[G] continuum = power_law(m, -alpha, m_min, m_max, softness);
    vector[n_all] primary
        = interpolate((1 - lambda_g) * continuum .* low_edge, all_m1_cell, all_m1_position)
          + interpolate(lambda_g * low_edge, all_m1_cell, all_m1_position) .* peak;
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[N] p_mass = normalised_by_z(primary, slice_dm, slice_cell, slice_position)
                       .* given_primary(secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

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
