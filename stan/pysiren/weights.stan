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
