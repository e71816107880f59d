// Where the rows of both_masses.stan lie on the mass grid, under the H0 of the masses.
vector[n_both] both_position
    = both_start - both_is_sample .* interpolate(as_vector(divided(mass_frame, mass_spacing)),
                                                 both_distance_cell, both_distance_position);
array[n_both] int both_cell = append_array(m2_cell, append_array(m1_cell, slice_mass_cell));
array[n_both] int both_ticks = both_start_ticks;
for (row in 1:N) {
  both_ticks[row] -= mass_ticks[row];
  both_ticks[N + row] -= mass_ticks[row];
}
