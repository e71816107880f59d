// Multiplies p_mass by (continuum + peak) / secondary_total, for a peak whose place depends on
// distance. The sum is normalised at each distance node.
array[B] real peak_frame = log1p_redshift(node_log_distance, H0_peak, distance_table, table_log_z);
array[4, B] real peak_nodes = moving_peak_nodes(
    mass_frame, peak_frame, mu_g, xi_z, peak_width(mu_g, sigma_g, softness), m_min, delta_m,
    lambda_g, integral(continuum, dm));
vector[N] over_cut = (m1_det .* exp(-mass_spacing * mass_shift) - m_min)
                     .* interpolate(as_vector(peak_nodes[1]), distance_cell, distance_position);
vector[N] moving_peak
    = cut_normal_shape(over_cut,
                       interpolate(as_vector(peak_nodes[2]), distance_cell, distance_position))
      .* interpolate(as_vector(peak_nodes[3]), distance_cell, distance_position);
p_mass .*= (interpolate(continuum ./ secondary_total, m1_cell, m1_position)
            + interpolate(low_edge ./ secondary_total, m1_cell, m1_position) .* moving_peak)
           .* interpolate(as_vector(peak_nodes[4]), distance_cell, distance_position);
