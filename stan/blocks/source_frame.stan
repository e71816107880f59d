// Names the parameters, and finds each sample's source frame under the masses' Hubble constant.
array[n_variables] real variable = variable_values(
    coordinate, variable_source, fixed_value, prior_is_log, prior_is_normal, prior_low, prior_high,
    prior_mu, prior_sigma);
#include generated/parameters.stan

// How far the parameters break the model's constraints, in units of the sampler's leeway.
real violation = 0;

array[n_table] real distance_table = table_log_distance;
if (Om != table_cosmology[1] || w0 != table_cosmology[2] || wa != table_cosmology[3] || Xi0 != 1) {
  distance_table = integrate_distance(table_z, Om, w0, wa, Xi0, n);
  violation += total_fall(distance_table) / 0.01;  // distance must rise with redshift
}

array[B] real mass_frame = log1p_redshift(node_log_distance, H0_mass, distance_table, table_log_z);
vector[B] node_log1p_z = as_vector(mass_frame);
vector[N] mass_shift = interpolate(node_log1p_z / mass_spacing, distance_cell, distance_position);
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

// The merger rate is a function of these redshifts.
vector[B] node_z = expm1(node_log1p_z);
if (H0_redshift != H0_mass) {
  node_z = expm1(as_vector(log1p_redshift(node_log_distance, H0_redshift, distance_table,
                                          table_log_z)));
}
