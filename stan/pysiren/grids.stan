// No running Planck mass and no extra dimensions, unless options say so: see cosmology.stan.
real c_M = 0, D = 4, log10_R_c = 3, n_D = 1;

// Where each sample lies on the grids.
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

// The galaxies' contrast as a straight line in each cell, against the position in its own table.
array[rows(los_position)] int los_ticks = to_int(to_array_1d(1024 * los_position));
vector[rows(los_contrast)] los_slope, los_intercept;
for (line in 1:n_los) {
  for (node in los_start[line]:los_start[line + 1] - 2) {
    los_slope[node] = los_contrast[node + 1] - los_contrast[node];
    los_intercept[node] = los_contrast[node] - los_slope[node] * (node - los_start[line]);
  }
}

// Li et al. 2024: 15 knots, even in ln m on [5, 100].
matrix[G, 13] mass_spline = to_matrix(
    spline_basis(to_array_1d(m), exp(linspaced_array(15, log(5), log(100)))));

// For evolving.stan: a slice is a coarse copy of the mass grid, at one distance.
vector[(G - 2) %/% slice_stride + 1] slice_dm;
int n_all = n_slices ? N + n_slices * rows(slice_dm) : 0;
array[n_slices * rows(slice_dm)] int slice_mass_cell;
array[n_all] int all_distance_cell;
vector[n_all] all_distance_position, all_m1_start, all_mass_ratio, is_sample;
vector[n_slices ? N : 0] slice_position;
if (n_slices) {
  array[n_slices * rows(slice_dm)] int nodes;
  for (j in 1:rows(slice_dm)) {
    slice_dm[j] = slice_stride * dm[1 + slice_stride * (j - 1)];
    for (k in 1:n_slices) {
      slice_mass_cell[(k - 1) * rows(slice_dm) + j] = 1 + slice_stride * (j - 1);
      nodes[(k - 1) * rows(slice_dm) + j] = slice_node[k];
    }
  }
  all_distance_cell = append_array(distance_cell, nodes);
  all_distance_position = append_row(distance_position, to_vector(nodes));
  all_m1_start = append_row(m1_det_position, to_vector(slice_mass_cell));
  all_mass_ratio = append_row(mass_ratio, ones_vector(n_all - N));
  is_sample = append_row(ones_vector(N), zeros_vector(n_all - N));
  slice_position = interpolate(
      to_vector(interpolate_sorted(to_array_1d(node_distance[slice_node]),
                                   linspaced_array(n_slices, 1, n_slices),
                                   to_array_1d(node_distance))),
      distance_cell, distance_position);
}
array[rows(slice_position)] int slice_cell = to_int(to_array_1d(slice_position));
