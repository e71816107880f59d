// Densities whose parameters differ from row to row, and their normalisation at each redshift.
// evolving.stan has the rows. An edge that moves is below(m ./ edge, 1, softness), or above().

/** power_law() with parameters for each element. */
vector varying_power_law(vector m, vector slope, vector low, vector high, real softness) {
  vector[rows(m)] span = abs(log(high ./ low)) + 1e-9;
  vector[rows(m)] x = (slope + 1) .* span + 1e-12;
  return exp(slope .* log(m ./ low)) .* x ./ (low .* span .* expm1(x))
         .* above(m ./ low, 1, softness) .* below(m ./ high, 1, softness);
}

/** taper() with parameters for each element. */
vector varying_taper(vector m, vector m_min, vector delta, real softness) {
  vector[rows(m)] width = sqrt(square(delta) + square(6 * softness * m_min));
  return blurred_step((m - m_min - 0.5 * (delta - width)) ./ width, (m ./ m_min - 1) / softness,
                      softness);
}

/** 1 / (sqrt(2) width) of a peak. */
vector peak_scale(vector mu, vector sigma, real softness) {
  return inv_sqrt(2 * square(sigma) + 0.5 * square(softness) * square(mu));
}

/**
 * Where m_min lies on that scale. A peak that sinks over 25 widths below it is held there, where it
 * is already a spike at the edge.
 */
vector peak_cut(vector mu, vector scale, vector m_min) {
  return 25 / sqrt2() - positive_part(25 / sqrt2() - (m_min - mu) .* scale);
}

/** gaussian_peak() with parameters for each element. Multiply it by an edge at m_min. */
vector varying_peak(vector m, vector mu, vector sigma, vector m_min, real softness) {
  vector[rows(m)] scale = peak_scale(mu, sigma, softness);
  vector[rows(m)] cut = peak_cut(mu, scale, m_min);
  return (2 / sqrt(pi())) * exp(-square(positive_part((m - m_min) .* scale) + cut)) .* scale
         ./ erfc(cut);
}

/** varying_peak() for a mean and a width that are given at the distance nodes. It is far faster. */
vector drifting_peak(vector m, vector mu, vector sigma, real m_min, array[] int cell,
                     vector position, real softness) {
  vector[rows(mu)] scale = peak_scale(mu, sigma, softness);
  vector[rows(mu)] cut = peak_cut(mu, scale, rep_vector(m_min, rows(mu)));
  // Taken from the cut where the mean lies below it, so that this stays smooth between the nodes.
  vector[rows(mu)] height = log((2 / sqrt(pi())) * scale ./ erfc(cut)) - square(positive_part(cut));
  vector[rows(m)] own_cut = interpolate(cut, cell, position);
  vector[rows(m)] rise = positive_part(m - rep_vector(m_min, rows(m)))
                         .* interpolate(scale, cell, position);
  return exp(interpolate(height, cell, position) + square(positive_part(own_cut))
             - square(rise + own_cut));
}

/** At each sample, a density `f` in all_m1, over its integral at the sample's redshift. */
vector normalised_by_z(vector f, vector slice_dm, array[] int slice_cell, vector slice_position) {
  int samples = rows(slice_position);
  int nodes = rows(slice_dm);
  array[(rows(f) - samples) %/% nodes] real totals;
  for (k in 1:size(totals)) {
    totals[k] = dot_product(slice_dm, f[samples + (k - 1) * nodes + 1:samples + k * nodes]) + 1e-100;
  }
  return f[:samples] ./ interpolate(as_vector(totals), slice_cell, slice_position);
}

/** At each sample, a density `g` in all_m2, over its integral up to m1 at the sample's redshift. */
vector given_primary_by_z(vector g, vector slice_dm, array[] int slice_cell, vector slice_position,
                          int slice_stride, array[] int m1_cell, vector m1_position) {
  int samples = rows(slice_position);
  int nodes = rows(slice_dm);
  vector[rows(g) - samples] totals = g[samples + 1:];
  for (k in 1:rows(totals) %/% nodes) {
    totals[(k - 1) * nodes + 1:k * nodes]
        = running_integral(g[samples + (k - 1) * nodes + 1:samples + k * nodes], slice_dm);
  }
  array[samples] int cell;
  for (j in 1:samples) {
    cell[j] = (slice_cell[j] - 1) * nodes + min((m1_cell[j] - 1) %/% slice_stride + 1, nodes - 1);
  }
  vector[samples] position = (m1_position - 1) / slice_stride + 1
                             + nodes * (to_vector(slice_cell) - 1);
  vector[samples] nearer = interpolate(totals, cell, position);
  vector[samples] farther = interpolate(totals[nodes + 1:], cell, position);
  return g[:samples]
         ./ (abs(blend(nearer, farther, slice_position - to_vector(slice_cell))) + 1e-100);
}

/** source_cells() for masses that are divided by a stretch, which may take them off the grid. */
array[] int stretched_cells(array[] int mass_ticks, array[] real log_stretch,
                            array[] int distance_ticks, real spacing, int nodes) {
  // Ticks are counted from zero, so the stretch is first raised by a whole number of cells.
  int margin = 1 + whole_part(fdim(0, min(log_stretch)) / spacing);
  array[size(log_stretch)] real raised;
  for (b in 1:size(log_stretch)) {
    raised[b] = log_stretch[b] + margin * spacing;
  }
  array[size(mass_ticks)] int cell = redshift_ticks(raised, distance_ticks, spacing);
  for (j in 1:size(cell)) {
    // Not by min() and max(), whose C++ fails on the types that stanc gives these integers.
    cell[j] = (mass_ticks[j] - (cell[j] - 1024 * margin)) %/% 1024;
    if (cell[j] < 1) {
      cell[j] = 1;
    } else if (cell[j] >= nodes) {
      cell[j] = nodes - 1;
    }
  }
  return cell;
}

/**
 * A table on the mass grid, read in another source frame.
 *
 * @param log_stretch at the distance nodes, that frame's ln(1+z) less the one of the masses
 * @param position, ticks where each row lies on the mass grid, and then among the distance nodes
 */
vector in_other_frame(vector table, array[] real log_stretch, real spacing, vector position,
                      array[] int ticks, array[] int distance_cell, vector distance_position,
                      array[] int distance_ticks) {
  return interpolate(table, stretched_cells(ticks, log_stretch, distance_ticks, spacing, rows(table)),
                     position - interpolate(as_vector(divided(log_stretch, spacing)), distance_cell,
                                            distance_position));
}

/** The log_stretch of the source frame under H0. */
array[] real frame_stretch(real H0, array[] real mass_frame, array[] real log_d,
                           tuple(array[] real, array[] real, real, real, real) table,
                           array[] real log_z) {
  array[size(log_d)] real log_stretch = log1p_redshift(log_d, H0, table, log_z);
  for (b in 1:size(log_d)) {
    log_stretch[b] -= mass_frame[b];
  }
  return log_stretch;
}

/** switched_pair_count() on each of some slices, which follow one another in `f` and `is_heavy`. */
vector switched_pairs_by_z(vector f, vector is_heavy, real beta_1, real beta_2, vector slice_dm) {
  int nodes = rows(slice_dm);
  array[rows(f) %/% nodes] real totals;
  for (k in 1:size(totals)) {
    // Only ratios of masses count, so the cells' widths can stand for the masses.
    totals[k] = switched_pair_count(f[(k - 1) * nodes + 1:k * nodes],
                                    is_heavy[(k - 1) * nodes + 1:k * nodes], beta_1, beta_2, slice_dm,
                                    slice_dm);
  }
  return as_vector(totals);
}
