// For a mass density that changes with redshift. These n_all rows are the N samples, and then slices
// of the mass grid at several redshifts, so that one expression gives the density and its integrals.
vector[n_all] all_shift = interpolate(as_vector(divided(mass_frame, mass_spacing)),
                                      all_distance_cell, all_distance_position);
vector[n_all] all_z = expm1(mass_spacing * all_shift);
array[n_all] int all_m1_cell = append_array(m1_cell, slice_mass_cell);
vector[n_all] all_m1_position = all_m1_start - is_sample .* all_shift;
vector[n_all] all_m1 = exp(fma(mass_spacing, all_m1_position, log(m[1]) - mass_spacing));
vector[n_all] all_m2 = all_m1 .* all_mass_ratio;
