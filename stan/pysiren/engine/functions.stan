/** For each slot, the free parameter that its source numbers or, if that is 0, its fixed value. */
array[] real slot_values(array[] real free, array[] int source, array[] real fixed) {
  array[size(source)] real value = fixed;
  for (k in 1:size(source)) {
    if (source[k]) {
      value[k] = free[source[k]];
    }
  }
  return value;
}

/** Up to a constant: each is flat between its bounds, flat in the logarithm, or normal. */
real slots_log_prior(array[] real free, array[] int is_log, array[] real mean,
                     array[] real precision) {
  real result = 0;
  for (k in 1:size(free)) {
    if (is_log[k]) {
      result -= log(free[k]);
    } else if (precision[k] > 0) {
      result -= 0.5 * square(precision[k] * (free[k] - mean[k]));
    }
  }
  return result;
}

/** For each group the sums of p_mass and p_spin, then of their sizes; psi nearby, and its least. */
array[] real audit(vector p_mass, vector p_spin, vector psi, vector factor, array[] int start) {
  return append_array(to_array_1d({group_sums(p_mass, factor, start),
                                   group_sums(p_spin, factor, start),
                                   group_sums(abs(p_mass), factor, start),
                                   group_sums(abs(p_spin), factor, start)}),
                      {psi[1], min(psi) + 0 * sum(psi)});
}

void audit() {}
void slot_values() {}
void slots_log_prior() {}
