// Each sample's source frame under the Hubble constant of the spins.
real H0_spin = H0;
vector[N] spin_shift = mass_shift;
array[N] int spin_m1_cell = m1_cell;
array[N] int spin_m2_cell = m2_cell;
if (H0_spin != H0_mass) {
  array[B] real spin_frame = log1p_redshift(node_log_distance, H0_spin, distance_table,
                                            table_log_z);
  spin_shift = interpolate(as_vector(divided(spin_frame, mass_spacing)), distance_cell,
                           distance_position);
  array[N] int spin_ticks = redshift_ticks(spin_frame, distance_ticks, mass_spacing);
  spin_m1_cell = source_cells(m1_det_ticks, spin_ticks);
  spin_m2_cell = source_cells(m2_det_ticks, spin_ticks);
}
vector[N] spin_m1_position = m1_det_position - spin_shift;
vector[N] spin_m2_position = m2_det_position - spin_shift;
vector[N] spin_z = expm1(mass_spacing * spin_shift);
vector[N] spin_m1 = m1_det .* exp(-mass_spacing * spin_shift);
vector[N] spin_m2 = spin_m1 .* mass_ratio;
