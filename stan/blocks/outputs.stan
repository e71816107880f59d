model {
  target += std_normal_lupdf(coordinate) + warped[n_free + 1] + log_target;
}
generated quantities {
  // Evaluating at given points writes only this block.
  array[reporting * (2 + n_derived)] real out_scalars = scalars;
  array[reporting * (2 + n_averages), n_groups] real out_totals = totals;
  vector[reporting_weights * N] out_weights = weights;
}
