// Densities in mass. `m` may be the mass grid or each sample's source-frame mass.

/** m^slope. */
vector power(vector m, real slope) {
  return exp(rep_vector(slope, rows(m)) .* log(m));
}

/** The integral of m^slope from `low` to `high`, smooth through slope = -1. */
real power_integral(real slope, real low, real high) {
  real span = log(high / low);
  real x = (slope + 1) * span;
  return low ^ (slope + 1) * span * (abs(x) < 1e-5 ? 1 + x / 2 + square(x) / 6 : expm1(x) / x);
}

/** The density proportional to m^slope on [low, high]; zero everywhere if low >= high. */
vector power_law(vector m, real slope, real low, real high, real softness) {
  return fma(low < high ? inv(power_integral(slope, low, high)) : 0.0,
             power(m, slope) .* above(m, low, softness) .* below(m, high, softness), 0);
}

/** The continuous density on [low, high] that goes as m^slope_1, then from m_break as m^slope_2. */
vector broken_power_law(vector m, real slope_1, real slope_2, real m_break, real low, real high,
                        real softness) {
  real knee = fmin(fmax(m_break, low), high);
  real total = knee * (power_integral(slope_1, low / knee, 1)
                       + power_integral(slope_2, 1, high / knee));
  vector[rows(m)] x = log(m) - rep_vector(log(knee), rows(m));
  return exp(slope_1 * x + (slope_2 - slope_1) * positive_part(x))
         .* above(m, low, softness) .* below(m, high, softness) * (low < high ? inv(total) : 0.0);
}

/** The width of a peak at `mu`. The sampler sees none narrower than its grid can hold. */
real peak_width(real mu, real sigma, real softness) {
  return hypot(sigma, 0.5 * softness * mu);
}

/** N(m | mu, sigma), normalised above m_min. */
vector gaussian_peak(vector m, real mu, real sigma, real m_min, real softness) {
  real width = peak_width(mu, sigma, softness);
  real cut = (m_min - mu) / width;
  vector[rows(m)] height = (m - rep_vector(m_min, rows(m))) / width;
  vector[rows(m)] cuts = rep_vector(cut, rows(m));
  return fma(exp(-scaled_log_tail(cut)) / (sqrt(2 * pi()) * width),
             cut_normal_shape(height, cuts) .* above(m, m_min, softness), 0);
}

/**
 * For each mass on the grid, the integral of f(m') q^beta over partners m', heavier or lighter,
 * where q is the lighter mass over the heavier.
 */
vector partner_integral(vector f, real beta, vector m, vector dm) {
  vector[rows(m)] rising = power(m, beta);
  return running_integral(f .* rising, dm) ./ rising
         + reverse(running_integral(reverse(f ./ rising), reverse(dm))) .* rising;
}

/** The mass below which `share` of the tabulated density `f` lies. */
real mass_quantile(vector f, real share, vector m, vector dm) {
  return m[1] + integral(below(running_integral(f, dm), share * integral(f, dm) + 1e-90, 1e-9), dm);
}

/**
 * A Gaussian peak at mu (1 + xi z) in a frame of its own, as seen at each distance node from the
 * frame of the edges, in which it is cut at m_min, tapered, and added to a tapered continuum.
 *
 * @param edge_frame, peak_frame ln(1+z) at the nodes
 * @param share the peak's weight, and continuum the integral of the rest
 * @return rows 1/width, cut and height, for cut_normal_shape(); and 1 / the integral of the sum
 */
array[,] real moving_peak_nodes(array[] real edge_frame, array[] real peak_frame, real mu, real xi,
                                real sigma, real m_min, real delta, real share, real continuum) {
  array[4, size(edge_frame)] real result;
  for (b in 1:size(edge_frame)) {
    real stretch = exp(peak_frame[b] - edge_frame[b]);
    real precision = inv(sigma * stretch);
    real cut = (m_min - mu * (1 + xi * expm1(peak_frame[b])) * stretch) * precision;
    result[1, b] = precision;
    result[2, b] = cut;
    result[3, b] = share * precision * exp(-scaled_log_tail(cut)) / sqrt(2 * pi());
    result[4, b] = inv(continuum + share * tapered_normal_mass(cut, delta * precision) + 1e-100);
  }
  return result;
}

/**
 * The integral of f(m) g(m') q^beta over both masses, with g moved up the grid by each of `slides`
 * cells in turn.
 */
vector mixed_pairs(vector f, vector g, array[] real slides, real beta, vector m, vector dm) {
  int nodes = rows(m);
  int margin = 2 + whole_part(fmax(max(slides), -min(slides)));
  int wide = nodes + 2 * margin;
  real spacing = dm[1] / m[1];
  // Widen the grid so that g stays on it. f is zero at both ends, and so in the margins.
  array[wide] int source;
  for (k in 1:wide) {
    source[k] = min(max(k - margin, 1), nodes);
  }
  vector[wide] wide_m = m[1] * exp(rep_vector(spacing, wide)
                                   .* linspaced_vector(wide, -margin, nodes + margin - 1));
  vector[wide] wide_f = f[source];
  vector[wide] partners = partner_integral(wide_f, beta, wide_m, spacing * wide_m);
  vector[nodes] pieces = g .* dm;
  array[size(slides)] real pairs;
  for (b in 1:size(slides)) {
    int start = whole_part(margin + slides[b]);
    real beyond = margin + slides[b] - start;
    pairs[b] = (1 - beyond) * dot_product(partners[start + 1:start + nodes], pieces)
               + beyond * dot_product(partners[start + 2:start + nodes + 1], pieces);
  }
  return as_vector(pairs);
}
