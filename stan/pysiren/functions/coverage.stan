// The selection term counts nothing beyond the injections, so a population that moves there gains
// from every event with a sample there, without bound.

/** Of what that gains in ln L, the part that is taken back: all but 4. As in coverage.py. */
real log_coverage_factor(real beyond_over_within, int events) {
  return -log1p_exp(2 * (events * log1p(beyond_over_within) - 4)) / 2;
}
