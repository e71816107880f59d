// The data and the sampled coordinates, the same for every model.
data {
  // Samples, in groups. The sampler's groups are the E events, then the injections.
  int N;
  int E;
  int n_groups;
  array[n_groups + 1] int group_start;
  vector[N] m1_det;
  vector[N] m2_det;
  vector[N] distance;
  vector[N] sum_factor;     // multiplicity * distance^2 / (reference density * samples drawn)
  vector[N] square_factor;  // the same for the sum of squared weights
  int n_with_spins;         // the samples after these carry no spins
  int uses_chi_eff;
  int uses_spin_vectors;
  vector[uses_chi_eff * N] chi_eff;
  vector[uses_chi_eff * N] isotropic_chi_eff;  // the density of chi_eff for isotropic spins
  vector[uses_spin_vectors * N] a_1;
  vector[uses_spin_vectors * N] a_2;
  vector[uses_spin_vectors * N] cos_tilt_1;
  vector[uses_spin_vectors * N] cos_tilt_2;

  // Grids: source-frame masses and distances, each even in the logarithm.
  int G;
  vector[G] m;
  int B;
  vector[B] node_distance;
  real softness;

  // ln(H0 d_L / c) against redshift, for table_cosmology = (Om, w0, wa).
  int n_table;
  array[n_table] real table_z;
  array[n_table] real table_log_distance;
  array[3] real table_cosmology;

  // The model's variables: each is a fixed value or, if its source is not 0, a free parameter.
  int n_variables;
  array[n_variables] int variable_source;
  array[n_variables] real fixed_value;
  int n_free;
  array[n_free] int prior_is_log;
  array[n_free] int prior_is_normal;
  array[n_free] real prior_low;
  array[n_free] real prior_high;
  array[n_free] real prior_mu;
  array[n_free] real prior_sigma;
  int n_knots;  // of the curves that straighten the posterior's margins
  array[n_knots] real warp_knots;
  array[n_free] real warp_origin;
  array[n_free, n_knots + 1] real warp_slopes;
  array[n_free, n_free] real warp_shear;

  // The rest of the sampler's target. A zero turns a term off.
  array[E + 1] real samples_drawn;
  real inverse_max_variance;
  real min_event_neff;
  real min_injection_neff;
  real guard_steepness;
  real max_rate;
  real observing_time;

  // Bright sirens: ln L against the host's distance. Their H0 is the variable siren_variable.
  int n_sirens;
  int siren_variable;
  int n_siren_nodes;
  array[n_sirens, n_siren_nodes] real siren_log_distance;
  array[n_sirens, n_siren_nodes] real siren_log_likelihood;
  array[n_sirens] real siren_z;

  // What to write out, when Python evaluates the model instead of sampling it.
  int reporting;
  int reporting_weights;
  int n_derived;
  int n_averages;

  // Like square_factor, for the variance that compression adds to ln L, over its allowance.
  vector[(1 - reporting) * N] noise_factor;
}
transformed data {
  real mass_spacing = log(m[2] / m[1]);
  vector[G] dm = mass_spacing * m;
  vector[N] m1_det_position = 1 + log(m1_det / m[1]) / mass_spacing;
  vector[N] m2_det_position = 1 + log(m2_det / m[1]) / mass_spacing;
  array[N] int m1_det_ticks = to_int(to_array_1d(1024 * m1_det_position));
  array[N] int m2_det_ticks = to_int(to_array_1d(1024 * m2_det_position));

  array[B] real node_log_distance = to_array_1d(log(node_distance));
  vector[N] distance_position = 1 + log(distance / node_distance[1])
                                    / log(node_distance[2] / node_distance[1]);
  array[N] int distance_cell = to_int(to_array_1d(distance_position));
  array[N] int distance_ticks = to_int(to_array_1d(1024 * distance_position));
  array[n_table] real table_log_z = log(table_z);

  vector[N] mass_ratio = m2_det ./ m1_det;
  vector[N] has_spins = append_row(ones_vector(n_with_spins), zeros_vector(N - n_with_spins));
  vector[rows(a_1)] log_a = log(a_1 .* a_2 + 1e-30);
  vector[rows(a_1)] log1m_a = log((1 - a_1) .* (1 - a_2) + 1e-30);

  // Li et al. 2024: 15 knots, even in ln m on [5, 100].
  matrix[G, 13] mass_spline = to_matrix(
      spline_basis(to_array_1d(m), exp(linspaced_array(15, log(5), log(100)))));
}
parameters {
  array[n_free] real position;
}
