// What a model computes: the sampler's target, or the sums that Python asks for.
real log_target = 0;
array[reporting * (2 + n_derived)] real scalars;
array[reporting * (2 + n_averages), n_groups] real totals;
vector[reporting_weights * N] weights;
