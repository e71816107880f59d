// Sets p_mass, primary_in_2 and secondary_in_2 when `second` follows a Hubble constant of its own.
// In the frame of `first` it slides with distance, so the pairs are counted at each distance node.
array[B] real frame_2 = log1p_redshift(node_log_distance, H0_2, distance_table, table_log_z);
array[B] real slide;
for (node in 1:B) {
  slide[node] = (frame_2[node] - mass_frame[node]) / mass_spacing;
}
vector[G] partners_1 = partner_integral(first, beta, m, dm);
vector[G] partners_2 = partner_integral(second, beta, m, dm);
real alike_pairs = integral(first .* partners_1 + second .* partners_2, dm) / 2;
vector[B] node_pairs = alike_pairs + mixed_pairs(first, second, slide, beta, m, dm);

vector[N] shift_2 = interpolate(as_vector(frame_2) / mass_spacing, distance_cell,
                                distance_position);
array[N] int ticks_2 = redshift_ticks(frame_2, distance_ticks, mass_spacing);
vector[N] jacobian_2 = exp(mass_spacing * (mass_shift - shift_2));
vector[N] m1_from_2 = jacobian_2 .* interpolate(second, source_cells(m1_det_ticks, ticks_2),
                                                m1_det_position - shift_2);
vector[N] m2_from_2 = jacobian_2 .* interpolate(second, source_cells(m2_det_ticks, ticks_2),
                                                m2_det_position - shift_2);
vector[N] m1_from_both = interpolate(first, m1_cell, m1_position) + m1_from_2;
vector[N] m2_from_both = interpolate(first, m2_cell, m2_position) + m2_from_2;
p_mass = m1_from_both .* m2_from_both .* power(mass_ratio, beta)
         .* interpolate(inv(node_pairs), distance_cell, distance_position);
primary_in_2 = m1_from_2 ./ (abs(m1_from_both) + 1e-100);
secondary_in_2 = m2_from_2 ./ (abs(m2_from_both) + 1e-100);
