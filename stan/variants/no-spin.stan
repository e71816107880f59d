// no-spin, with an H0 for each subpopulation: for --own-h0 1 and --own-h0 2
functions {
  #include pysiren/functions.stan
}
data {
  #include pysiren/data.stan
}
transformed data {
  #include pysiren/grids.stan
  real w0 = -1, wa = 0, Xi0 = 1, n = 2;  // a cosmological constant, and general relativity
  vector[13] f_2 = zeros_vector(13);
}
parameters {
  real<lower=10, upper=200> H0;
  real<lower=0, upper=1> Om;
  real<lower=-4, upper=12> beta;
  real<lower=0, upper=1> r_2;
  real<lower=0, upper=8> alpha_1;
  real<lower=2, upper=10> m_min_1;
  real<lower=20, upper=200> m_max_1;
  real<lower=0, upper=10> delta_low_1;
  real<lower=0, upper=10> delta_up_1;
  vector[13] f_1;
  real<lower=-4, upper=4> alpha_2;
  real<lower=10, upper=60> m_min_2;
  real<lower=50, upper=200> m_max_2;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: each black hole comes from one of two subpopulations, and they pair as q^beta (eq. 1-4).
    vector[G] first = (1 - r_2) * tapered_power_law(m, dm, -alpha_1, mass_spline * f_1, m_min_1, m_max_1,
                                                    delta_low_1, delta_up_1, softness);
    vector[G] second = r_2 * normalised(power(m, -alpha_2) .* exp(mass_spline * f_2)
                                        .* above(m, m_min_2, softness)
                                        .* below(m, m_max_2, softness), dm);

    // Under its own H0 the second slides with distance, so the pairs are counted at each distance.
    real H0_1 = H0_mass;
    real H0_2 = H0_mass;
    #include pysiren/second_frame.stan
    vector[B] pairs = pair_count(first, beta, m, dm) + pair_count(second, beta, m, dm)
                      + mixed_pairs(first, second, second_slide, beta, m, dm);
    vector[N] m1_second = second_jacobian .* interpolate(second, second_m1_cell, second_m1_position);
    vector[N] m2_second = second_jacobian .* interpolate(second, second_m2_cell, second_m2_position);
    vector[N] m1_both = interpolate(first, m1_cell, m1_position) + m1_second;
    vector[N] m2_both = interpolate(first, m2_cell, m2_position) + m2_second;
    vector[N] p_mass = m1_both .* m2_both .* power(mass_ratio, beta)
                       .* interpolate(inv(pairs), distance_cell, distance_position);

    // Spin: isotropic and uniform in magnitude, which is what p_spin is measured against.
    vector[N] p_spin = ones_vector(N);

    // Each black hole's probability of being in the second subpopulation.
    vector[N] event_average_primary_in_2 = m1_second ./ (abs(m1_both) + 1e-100);
    vector[N] event_average_secondary_in_2 = m2_second ./ (abs(m2_both) + 1e-100);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  f_1 ~ normal(0, 1);
  target += at_most(20, m_max_1 - m_min_1, 50 * softness);  // each spans over 20 solar masses
  target += at_most(20, m_max_2 - m_min_2, 50 * softness);
  target += log_likelihood;
}
generated quantities {
  real m_99, m_995;  // the 99th and 99.5th percentile masses of the first subpopulation
  {
    vector[G] first = tapered_power_law(m, dm, -alpha_1, mass_spline * f_1, m_min_1, m_max_1,
                                        delta_low_1, delta_up_1, softness);
    m_99 = mass_quantile(first, 0.99, m, dm);
    m_995 = mass_quantile(first, 0.995, m, dm);
  }
}
