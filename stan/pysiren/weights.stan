// Each sample's population density, over its distance squared.
vector[B] node_weight = psi .* as_vector(volume_element(
    rate_frame, mass_frame, node_log_distance, H0_redshift, distance_table, table_log_z, Om, w0, wa,
    Xi0, n, c_M));
vector[N] sample_weight = p_mass .* interpolate(node_weight, distance_cell, distance_position);
if (n_with_spins == N) {
  sample_weight = sample_weight .* p_spin;
} else {
  sample_weight = sample_weight .* (p_spin .* has_spins + (1 - has_spins));
}
if (n_los) {
  array[B] real los_frame = los_offsets(node_log_distance, H0_redshift, distance_table, table_log_z);
  vector[N] los_shift = interpolate(as_vector(divided(los_frame, los_spacing)), distance_cell,
                                    distance_position);
  array[N] int los_cell = los_cells(los_ticks, redshift_ticks(los_frame, distance_ticks, los_spacing),
                                    los_number, los_start);
  sample_weight = sample_weight
                  .* (los_intercept[los_cell] + los_slope[los_cell] .* (los_position - los_shift));
}
