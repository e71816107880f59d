// For one spectrum of both masses, whose parts have source frames of their own. This follows
// grids.stan. Its n_both rows are each sample's m2, and then the rows of evolving.stan.
int n_both = N + n_all;
array[n_both] int both_distance_cell = append_array(distance_cell, all_distance_cell);
vector[n_both] both_distance_position = append_row(distance_position, all_distance_position);
array[n_both] int both_distance_ticks = to_int(to_array_1d(1024 * both_distance_position));
vector[n_both] both_start = append_row(m2_det_position, all_m1_start);
array[n_both] int both_start_ticks = to_int(to_array_1d(1024 * both_start));
vector[n_both] both_is_sample = append_row(ones_vector(N), is_sample);
