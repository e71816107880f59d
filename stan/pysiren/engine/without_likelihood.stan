// A distance that rises with redshift is a condition of the prior.
if (!pysiren_sampling) {
  log_likelihood = rising_with(table_z, Om, w0, wa, Xi0, n, softness);
}
