target += slots_log_prior(pysiren_free, pysiren_is_log, pysiren_mean, pysiren_precision);
if (pysiren_n_nodes) {
  target += looked_up(pysiren_position, pysiren_nodes, pysiren_log_slopes);
}
if (pysiren_n_probes) {
  target += dot_product(pysiren_probe, pysiren_values);
}
