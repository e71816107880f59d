// A distance that rises with redshift is a condition of the prior. Only these two laws can break it.
if (!pysiren_sampling) {
  log_likelihood = Xi0 == 1 && c_M >= 0 ? 0.0 : rising(least_rising(distances(
      table_z, table_log_distance, table_cosmology, Om, w0, wa, Xi0, n, c_M, D, log10_R_c, n_D),
      table_z), softness);
}
