array[pysiren_summing * n_groups] real pysiren_sums;
array[pysiren_summing * n_groups] real pysiren_squares;
vector[pysiren_weighing * N] pysiren_weights;
array[4 * pysiren_auditing * n_groups + 2 * pysiren_auditing] real pysiren_audit;
array[5 * pysiren_finishing] real pysiren_totals;
if (pysiren_summing) {
  pysiren_sums = group_sums(pysiren_weight, sum_factor, group_start);
  pysiren_squares = group_sums(square(pysiren_weight), square_factor, group_start);
}
if (pysiren_weighing) {
  pysiren_weights = pysiren_weight;
}
if (pysiren_auditing) {
  pysiren_audit = audit(pysiren_p_mass, pysiren_p_spin, pysiren_psi, sum_factor, group_start);
}
if (pysiren_finishing) {
  array[n_table] real pysiren_log_distance = log_wave_distances(
      distances(table_z, table_log_distance, table_cosmology, Om, w0, wa, Xi0, n, c_M, D, log10_R_c,
                n_D), table_log_z, pysiren_siren_H0);
  pysiren_totals[1] = log_sums(pysiren_given[:E + 1]) + siren_log_term(
      table_log_z, pysiren_log_distance, siren_z, siren_log_distance, siren_log_likelihood);
  pysiren_totals[2] = log_uniform_rate_factor(observing_time * pysiren_given[E + 1], E, max_rate);
  pysiren_totals[3:] = noise_measures(pysiren_given[:E + 1], pysiren_given[E + 2:], samples_drawn);
}
