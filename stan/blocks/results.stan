// What a model computes: the sampler's target, or the sums that Python asks for.
array[n_free + 1] real warped = warp(position, warp_knots, warp_origin, warp_slopes, warp_shear);
array[n_free] real coordinate = warped[:n_free];  // standard normal under the prior
real log_target = 0;
array[reporting * (2 + n_derived)] real scalars;
array[reporting * (2 + n_averages), n_groups] real totals;
vector[reporting_weights * N] weights;
