// Sharp edges. Each takes `softness`, the fractional width over which the sampler sees the edge
// blurred. In the exact likelihood it is so small that the edge is a step.

/** max(x, 0) for each element. */
vector positive_part(vector x) {
  return 0.5 * (x + abs(x));
}

/** 1 where x > edge, else 0, for a positive quantity such as a mass or a redshift. */
vector above(vector x, real edge, real softness) {
  return inv_logit(fma(inv(softness * edge), x - rep_vector(edge, rows(x)), 0));
}

/** 1 where x < edge, else 0, for a positive quantity such as a mass or a redshift. */
vector below(vector x, real edge, real softness) {
  return inv_logit(fma(inv(softness * edge), rep_vector(edge, rows(x)) - x, 0));
}

/** 1 / (1 + exp(1/x + 1/(x-1))): it rises smoothly from 0 at x <= 0 to 1 at x >= 1. */
vector smooth_step(vector x) {
  // At 0.001 from either end the step is already exactly 0 or 1 in floating point.
  vector[rows(x)] clipped = 0.999 - positive_part(0.998 - positive_part(x - 0.001));
  return inv_logit(inv(1 - clipped) - inv(clipped));
}

/**
 * smooth_step(x). The sampler sees a little of a logistic too, because ln S falls too steeply for it
 * to follow. `over_edge` is the height above the step's foot, in units of the blur.
 */
vector blurred_step(vector x, vector over_edge, real softness) {
  return (1 - 5 * softness) * smooth_step(x)
         + 5 * softness * (inv_logit(8 * x - 4) .* inv_logit(over_edge));
}

/** S(m - m_min, delta) of Abbott et al. 2021 (arXiv:2010.14533, eq. B6). delta = 0 is a step. */
vector taper(vector m, real m_min, real delta, real softness) {
  real width = hypot(delta, 6 * softness * m_min);
  vector[rows(m)] height = m - rep_vector(m_min, rows(m));
  return blurred_step(fma(inv(width), height, 0.5 - 0.5 * delta / width),
                      fma(inv(abs(softness * m_min)), height, 0), softness);
}

/** S(m_max - m, delta): the mirror image of taper(). */
vector upper_taper(vector m, real m_max, real delta, real softness) {
  return taper(-m, -m_max, delta, softness);
}

/** The uniform density on [-half_width, half_width], for a quantity of order 1 such as a spin. */
vector centred_uniform(vector x, real half_width, real softness) {
  return inv_logit((rep_vector(half_width, rows(x)) - abs(x)) * (0.8 / softness))
         / (2.5 * softness * log1p_exp(0.8 * half_width / softness));
}

/**
 * The width of a bump in a quantity of order 1, kept above the blur of an edge. Use it where the
 * data barely constrain a width: a spike that can sit anywhere forces the sampler to crawl.
 */
real blurred(real sigma, real softness) {
  return hypot(sigma, 2.5 * softness);
}

/** `second` where `share` is 1, `first` where it is 0, and their mixture in between. */
vector blend(vector first, vector second, vector share) {
  return first + share .* (second - first);
}
