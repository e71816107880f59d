// fullpop, with an H0 for each feature: for --own-h0 edges, gap, low_peak and high_peak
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
  #include pysiren/both_masses.stan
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

    // The gap and each peak are read in their own frames. m times a density needs no Jacobian.
    #include pysiren/both_frames.stan
    real H0_edges = H0_mass;
    real H0_gap = H0_mass;
    real H0_low_peak = H0_mass;
    real H0_high_peak = H0_mass;
    array[B] real gap_stretch
        = frame_stretch(H0_gap, mass_frame, node_log_distance, distance_table, table_log_z);
    array[B] real low_stretch
        = frame_stretch(H0_low_peak, mass_frame, node_log_distance, distance_table, table_log_z);
    array[B] real high_stretch
        = frame_stretch(H0_high_peak, mass_frame, node_log_distance, distance_table, table_log_z);
    vector[n_both] in_low = in_other_frame(
        m .* low_peak, low_stretch, mass_spacing, both_position, both_ticks, both_distance_cell,
        both_distance_position, both_distance_ticks);
    vector[n_both] in_high = in_other_frame(
        m .* high_peak, high_stretch, mass_spacing, both_position, both_ticks, both_distance_cell,
        both_distance_position, both_distance_ticks);
    vector[n_both] in_gap = in_other_frame(
        gap, gap_stretch, mass_spacing, both_position, both_ticks, both_distance_cell,
        both_distance_position, both_distance_ticks);
    vector[n_both] is_heavy = in_other_frame(
        above(m, middle, softness), gap_stretch, mass_spacing, both_position, both_ticks, both_distance_cell,
        both_distance_position, both_distance_ticks);
    vector[n_both] spectrum
        = (interpolate(continuum .* ends, both_cell, both_position)
           + interpolate(ends ./ m, both_cell, both_position) .* (in_low + in_high)) .* in_gap;

    // Two masses pair as q^beta, with beta_2 if the lighter lies above the middle of the gap.
    vector[n_slices] pairs = switched_pairs_by_z(spectrum[2 * N + 1:], is_heavy[2 * N + 1:], beta_1,
                                                 beta_2, slice_dm);
    vector[N] p_mass = spectrum[N + 1:2 * N] .* spectrum[:N]
                       .* exp(fma(beta_2 - beta_1, is_heavy[:N], beta_1) .* log_q
                              - interpolate(log(pairs), slice_cell, slice_position));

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
