// A galaxy catalog multiplies the volume element by the hosts' density contrast along each sample's
// line of sight (Gray et al. 2023, arXiv:2308.02281). Its tables are even in ln(H0 d_L / c).

/** At ascending distances ln(d_GW / Mpc), by how much each exceeds ln(H0 d_L / c). */
array[] real los_offsets(array[] real log_d, real H0,
                         tuple(array[] real, array[] real, real, real, real) table,
                         array[] real log_z) {
  array[size(log_d)] real offsets = interpolate_sorted(log_wave_distances(table, log_z, H0), table.2,
                                                       log_d);
  for (b in 1:size(log_d)) {
    offsets[b] = log_d[b] - offsets[b];
  }
  return offsets;
}

/**
 * The node below each sample, among those of all tables. The cells at a table's ends are flat.
 *
 * @param ticks each sample's position past the start of its table, before it is shifted down
 * @param number its table, which is nodes start[number] to start[number + 1] - 1
 */
array[] int los_cells(array[] int ticks, array[] int shift, array[] int number, array[] int start) {
  array[size(shift)] int cell;
  for (j in 1:size(shift)) {
    cell[j] = min(start[number[j]] + max(ticks[j] - shift[j], 0) %/% 1024, start[number[j] + 1] - 2);
  }
  return cell;
}
