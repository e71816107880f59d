// Tabulate on a grid, then look up for each sample.

/** The elements of `x`, as a vector in the fast layout. */
vector as_vector(array[] real x) {
  return to_vector(x) + rep_vector(0 * x[1], size(x));
}

/** Each element of `x`, over `by`. */
array[] real divided(array[] real x, real by) {
  return to_array_1d(to_vector(x) / by);
}

/**
 * Linear interpolation.
 *
 * @param table values at positions 1, 2, ...
 * @param cell for each point, the node just below it
 * @param position for each point, where it lies in units of the node number
 */
vector interpolate(vector table, array[] int cell, vector position) {
  int cells = rows(table) - 1;
  vector[cells] slope = table[2:] - table[:cells];
  vector[cells] intercept = table[:cells] - slope .* linspaced_vector(cells, 1, cells);
  return intercept[cell] + slope[cell] .* position;
}

/** Linear interpolation of (xs, ys) at ascending points `x`, extended beyond both ends. */
array[] real interpolate_sorted(array[] real xs, array[] real ys, array[] real x) {
  array[size(x)] real y;
  int k = 1;
  for (i in 1:size(x)) {
    while (k < size(xs) - 1 && xs[k + 1] < x[i]) {
      k += 1;
    }
    y[i] = ys[k] + (x[i] - xs[k]) / (xs[k + 1] - xs[k]) * (ys[k + 1] - ys[k]);
  }
  return y;
}

/** floor(x) for 0 <= x < 2^28. By bisection, because to_int() refuses a parameter. */
int whole_part(real x) {
  int found = 0;
  int stride = 134217728;
  while (stride > 0) {
    found += x >= found + stride ? stride : 0;
    stride = stride %/% 2;
  }
  return found;
}

// Grid cells must be integers, so they are found in fixed point: a "tick" is 1/1024 of a cell.

/**
 * How many ticks of the mass grid each sample is redshifted by.
 *
 * @param log1p_z ln(1+z) at the distance nodes
 * @param distance_ticks each sample's position among those nodes
 * @param spacing of the mass grid, in ln m
 */
array[] int redshift_ticks(array[] real log1p_z, array[] int distance_ticks, real spacing) {
  array[size(log1p_z)] int at_node;
  for (b in 1:size(log1p_z)) {
    at_node[b] = whole_part(1024 * log1p_z[b] / spacing);
  }
  array[size(distance_ticks)] int shift;
  for (j in 1:size(distance_ticks)) {
    int b = distance_ticks[j] %/% 1024;
    int rise = (distance_ticks[j] - 1024 * b) * (at_node[b + 1] - at_node[b]);
    shift[j] = at_node[b] + rise %/% 1024;
  }
  return shift;
}

/** The cell of the mass grid in which each detector-frame mass lies once it is shifted down. */
array[] int source_cells(array[] int mass_ticks, array[] int shift) {
  array[size(shift)] int cell;
  for (j in 1:size(shift)) {
    cell[j] = max(mass_ticks[j] - shift[j], 1024) %/% 1024;
  }
  return cell;
}

/** The integral of `f` over a grid whose cells have widths `dx`. */
real integral(vector f, vector dx) {
  return dot_product(f, dx);
}

/** `f` divided by its integral. */
vector normalised(vector f, vector dx) {
  return fma(inv(integral(f, dx) + 1e-100), f, 0);
}

/** The integral of `f` up to each node. Never exactly zero, so that it can divide. */
vector running_integral(vector f, vector dx) {
  vector[rows(f)] pieces = f .* dx;
  return cumulative_sum(pieces) - 0.5 * pieces + 1e-100;
}

/**
 * The matrix that turns values at the inner `knots` into their natural cubic spline at `x`.
 * The spline is zero at the two end knots and beyond them.
 */
array[,] real spline_basis(array[] real x, array[] real knots) {
  int inner = size(knots) - 2;
  array[inner + 1] real gap;
  for (k in 1:inner + 1) {
    gap[k] = knots[k + 1] - knots[k];
  }
  array[size(x), inner] real basis = rep_array(0.0, size(x), inner);
  for (j in 1:inner) {
    array[inner + 2] real y = rep_array(0.0, inner + 2);
    y[j + 1] = 1;
    // The second derivatives solve a tridiagonal system: sweep down, then substitute back.
    array[inner + 2] real curvature = rep_array(0.0, inner + 2);
    array[inner + 2] real coupling = rep_array(0.0, inner + 2);
    for (k in 2:inner + 1) {
      real pivot = 2 * (gap[k - 1] + gap[k]) - gap[k - 1] * coupling[k - 1];
      real bend = (y[k + 1] - y[k]) / gap[k] - (y[k] - y[k - 1]) / gap[k - 1];
      coupling[k] = gap[k] / pivot;
      curvature[k] = (6 * bend - gap[k - 1] * curvature[k - 1]) / pivot;
    }
    for (back in 1:inner) {
      int k = inner + 2 - back;
      curvature[k] -= coupling[k] * curvature[k + 1];
    }
    for (i in 1:size(x)) {
      for (k in 1:inner + 1) {
        if (knots[k] <= x[i] && x[i] < knots[k + 1]) {
          real t = (x[i] - knots[k]) / gap[k];
          basis[i, j] = (1 - t) * y[k] + t * y[k + 1] - square(gap[k]) / 6 * t * (1 - t)
                        * ((2 - t) * curvature[k] + (1 + t) * curvature[k + 1]);
        }
      }
    }
  }
  return basis;
}
