target += slots_log_prior(pysiren_free, pysiren_is_log, pysiren_mean, pysiren_precision);
if (pysiren_n_probes) {
  target += dot_product(pysiren_probe, pysiren_values);
}
