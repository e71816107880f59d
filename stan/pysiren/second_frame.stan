// Each sample's source frame under H0_2, for a second subpopulation. A density that is read there,
// times second_jacobian, is one in the first's frame, past which it slides by second_slide cells.
array[B] real second_frame = log1p_redshift(node_log_distance, H0_2, distance_table, table_log_z);
array[B] real second_slide;
for (node in 1:B) {
  second_slide[node] = (second_frame[node] - mass_frame[node]) / mass_spacing;
}
vector[N] second_shift = interpolate(as_vector(divided(second_frame, mass_spacing)), distance_cell,
                                     distance_position);
array[N] int second_ticks = redshift_ticks(second_frame, distance_ticks, mass_spacing);
array[N] int second_m1_cell = source_cells(m1_det_ticks, second_ticks);
array[N] int second_m2_cell = source_cells(m2_det_ticks, second_ticks);
vector[N] second_m1_position = m1_det_position - second_shift;
vector[N] second_m2_position = m2_det_position - second_shift;
vector[N] second_jacobian = exp(mass_spacing * (mass_shift - second_shift));
