// Each sample's source frame. Options can give each of these a Hubble constant of its own.
real H0_mass = H0;
real H0_redshift = H0;
real H0_sirens = H0;

tuple(array[n_table] real, array[n_table] real, real, real, real) distance_table = distances(
    table_z, table_log_distance, table_cosmology, Om, w0, wa, Xi0, n, c_M, D, log10_R_c, n_D);
array[B] real mass_frame = log1p_redshift(node_log_distance, H0_mass, distance_table, table_log_z);
vector[N] mass_shift = interpolate(as_vector(divided(mass_frame, mass_spacing)), distance_cell,
                                   distance_position);
vector[N] m1_position = m1_det_position - mass_shift;
vector[N] m2_position = m2_det_position - mass_shift;
array[N] int mass_ticks = redshift_ticks(mass_frame, distance_ticks, mass_spacing);
array[N] int m1_cell = source_cells(m1_det_ticks, mass_ticks);
array[N] int m2_cell = source_cells(m2_det_ticks, mass_ticks);

// For densities written sample by sample. The compiler drops those that a model does not use.
vector[N] z = expm1(mass_spacing * mass_shift);
vector[N] m1 = m1_det .* exp(-mass_spacing * mass_shift);
vector[N] m2 = m1 .* mass_ratio;
vector[N] q = mass_ratio + rep_vector(0 * H0_mass, N);  // so that `slope * q` keeps the fast layout

// The merger rate is a function of the redshifts node_z.
array[B] real rate_frame = mass_frame;
if (H0_redshift != H0_mass) {
  rate_frame = log1p_redshift(node_log_distance, H0_redshift, distance_table, table_log_z);
}
vector[B] node_z = expm1(as_vector(rate_frame));
