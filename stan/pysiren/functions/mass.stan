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
  // Measured from the cut, the exponent stays finite however far below it the mean lies.
  vector[rows(m)] y = positive_part(m - rep_vector(m_min, rows(m)));
  return exp(fma(fma(-0.5 / square(width), y, -cut / width), y,
                 -0.5 * square(fmin(cut, 0)) - scaled_log_tail(cut) - log(sqrt(2 * pi()) * width)))
         .* above(m, m_min, softness);
}

/** m^slope, bent by exp(bend), tapered at both ends and normalised (Li et al. 2024, eq. 2). */
vector tapered_power_law(vector m, vector dm, real slope, vector bend, real low, real high,
                         real delta_low, real delta_up, real softness) {
  return normalised(power(m, slope) .* exp(bend) .* taper(m, low, delta_low, softness)
                    .* upper_taper(m, high, delta_up, softness), dm);
}

/** At each sample, p(m1) p(m2 | m1), from their shapes on the grid. m2 is normalised below m1. */
vector paired(vector primary, vector secondary, vector dm, array[] int m1_cell, vector m1_position,
              array[] int m2_cell, vector m2_position) {
  return interpolate(normalised(primary, dm) ./ running_integral(secondary, dm), m1_cell, m1_position)
         .* interpolate(secondary, m2_cell, m2_position);
}

/** The p(m2 | m1) of paired() alone. */
vector given_primary(vector secondary, vector dm, array[] int m1_cell, vector m1_position,
                     array[] int m2_cell, vector m2_position) {
  return interpolate(secondary, m2_cell, m2_position)
         ./ (abs(interpolate(running_integral(secondary, dm), m1_cell, m1_position)) + 1e-100);
}

/**
 * For each mass on the grid, the integral of f(m') q^beta over partners m', heavier or lighter,
 * where q is the lighter mass over the heavier.
 */
vector partner_integral(vector f, real beta, vector m, vector dm) {
  vector[rows(m)] rise = power(m, beta);
  return running_integral(f .* rise, dm) ./ rise
         + reverse(running_integral(reverse(f ./ rise), reverse(dm))) .* rise;
}

/** The integral of f(m1) g(m2) q^beta over m2 < m1. */
real ordered_pair_count(vector f, vector g, real beta, vector m, vector dm) {
  vector[rows(m)] rise = power(m, beta);
  return integral(f .* running_integral(g .* rise, dm) ./ rise, dm);
}

/** The same for two masses from `f`. */
real pair_count(vector f, real beta, vector m, vector dm) {
  return ordered_pair_count(f, f, beta, m, dm);
}

/** pair_count() with beta_2 where the lighter mass `is_heavy`, and beta_1 elsewhere. */
real switched_pair_count(vector f, vector is_heavy, real beta_1, real beta_2, vector m, vector dm) {
  vector[rows(m)] heavy = f .* is_heavy;
  return ordered_pair_count(f, f - heavy, beta_1, m, dm)
         + ordered_pair_count(f, heavy, beta_2, m, dm) + 1e-100;
}

/** At each sample, the density of two masses from `f` that pair as q^beta. */
vector paired_by_ratio(vector f, real beta, vector m, vector dm, array[] int m1_cell,
                       vector m1_position, array[] int m2_cell, vector m2_position) {
  return interpolate(fma(inv(pair_count(f, beta, m, dm)), f .* power(m, -beta), 0), m1_cell,
                     m1_position)
         .* interpolate(f .* power(m, beta), m2_cell, m2_position);
}

/** The mass below which `share` of the tabulated density `f` lies. */
real mass_quantile(vector f, real share, vector m, vector dm) {
  return m[1] + integral(below(running_integral(f, dm), share * integral(f, dm) + 1e-90, 1e-9), dm);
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
