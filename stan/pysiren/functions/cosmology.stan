// A flat universe without radiation, with dark energy w(z) = w0 + wa z/(1+z). Three laws, whose
// factors multiply, can make the distance d_GW of gravitational waves differ from that of light:
//   Xi0 + (1 - Xi0)/(1+z)^n                   (Belgacem et al. 2018, arXiv:1805.08731)
//   exp(integral of alpha_M dz / (2 (1+z)))   (Lagos et al. 2019, arXiv:1901.03321)
//   [1 + (d_C / R_c)^n_D]^((D - 4)/(2 n_D))   (Corman et al. 2021, arXiv:2109.08748)
//
// A distance table is a tuple. At each of its redshifts it has ln(H0 d_GW / c) by the first two
// laws, and ln(H0 d_L / c). H0 does not scale out of the third, so D, ln R_c and n_D follow.

/** c / H0 in Mpc. */
real hubble_distance(real H0) {
  return 299792.458 / H0;
}

/** The density of dark energy, over that at z = 0. */
real dark_energy_scale(real z, real w0, real wa) {
  return exp(3 * ((1 + w0 + wa) * log1p(z) - wa * z / (1 + z)));
}

/** E(z) = H(z) / H0. */
real expansion_rate(real z, real Om, real w0, real wa) {
  return sqrt(Om * square(1 + z) * (1 + z) + (1 - Om) * dark_energy_scale(z, w0, wa));
}

/** d_GW / d_L by the first law. */
real propagation(real z, real Xi0, real n) {
  return Xi0 + (1 - Xi0) * exp(-n * log1p(z));
}

/** alpha_M = c_M Omega_DE(z) / Omega_DE(0), the rate at which the Planck mass runs. */
real planck_mass_running(real z, real Om, real w0, real wa, real c_M) {
  if (c_M == 0) {
    return 0;
  }
  return c_M * dark_energy_scale(z, w0, wa) / square(expansion_rate(z, Om, w0, wa));
}

/** ln(H0 d_L / c) at ascending redshifts, the first of them close to zero. */
array[] real integrate_distance(array[] real z, real Om, real w0, real wa) {
  array[size(z)] real log_distance;
  real comoving = 0;
  for (k in 1:size(z)) {
    real previous = k == 1 ? 0.0 : z[k - 1];
    comoving += (z[k] - previous) / expansion_rate((z[k] + previous) / 2, Om, w0, wa);
    log_distance[k] = log(comoving * (1 + z[k]));
  }
  return log_distance;
}

/** The distance table. `known` is integrate_distance() for the cosmology `of` = (Om, w0, wa). */
tuple(array[] real, array[] real, real, real, real) distances(
    array[] real z, array[] real known, array[] real of, real Om, real w0, real wa, real Xi0, real n,
    real c_M, real D, real log10_R_c, real n_D) {
  array[size(z)] real light = known;
  if (Om != of[1] || w0 != of[2] || wa != of[3]) {
    light = integrate_distance(z, Om, w0, wa);
  }
  array[size(z)] real waves = light;
  if (Xi0 != 1 || c_M != 0) {
    real friction = 0;
    for (k in 1:size(z)) {
      real previous = k == 1 ? 0.0 : z[k - 1];
      friction += planck_mass_running((z[k] + previous) / 2, Om, w0, wa, c_M)
                  * (log1p(z[k]) - log1p(previous)) / 2;
      waves[k] += friction + log(propagation(z[k], Xi0, n));
    }
  }
  return (waves, light, D, log(10) * log10_R_c, n_D);
}

/** ln(d_GW / Mpc) at the table's redshifts. */
array[] real log_wave_distances(tuple(array[] real, array[] real, real, real, real) table,
                                array[] real log_z, real H0) {
  real log_unit = log(hubble_distance(H0));
  array[size(log_z)] real log_d;
  for (k in 1:size(log_z)) {
    log_d[k] = table.1[k] + log_unit;
    if (table.3 != 4) {
      real log_comoving = table.2[k] + log_unit - log1p_exp(log_z[k]);
      log_d[k] += (table.3 - 4) / (2 * table.5) * log1p_exp(table.5 * (log_comoving - table.4));
    }
  }
  return log_d;
}

/** ln d_GW, up to a constant, under the H0 for which it rises least. */
array[] real least_rising(tuple(array[] real, array[] real, real, real, real) table, array[] real z) {
  array[size(z)] real log_d = table.1;
  if (table.3 < 4) {
    for (k in 1:size(z)) {
      log_d[k] += (table.3 - 4) / 2 * (table.2[k] - log1p(z[k]));
    }
  }
  return log_d;
}

/** ln(1+z) at ascending distances ln(d_GW / Mpc). */
array[] real log1p_redshift(array[] real log_d, real H0,
                            tuple(array[] real, array[] real, real, real, real) table,
                            array[] real log_z) {
  return log1p_exp(interpolate_sorted(log_wave_distances(table, log_z, H0), log_z, log_d));
}

/**
 * (dVc/dz) / ((1+z) dd/dz) / d^2: the volume-time in Gpc^3 for each Mpc of distance d and each
 * unit of detector time. Dividing by d^2 leaves a flat function that interpolates well.
 * It is also divided by (1+z)^2 in the frame of the masses, which makes those detector-frame masses.
 *
 * @param frame, mass_frame ln(1+z) at the distances ln(d / Mpc), under H0 and for the masses
 */
array[] real volume_element(array[] real frame, array[] real mass_frame, array[] real log_d, real H0,
                            tuple(array[] real, array[] real, real, real, real) table,
                            array[] real log_z, real Om, real w0, real wa, real Xi0, real n,
                            real c_M) {
  real log_unit = log(hubble_distance(H0));
  array[size(frame)] real light = interpolate_sorted(log_wave_distances(table, log_z, H0), table.2,
                                                     log_d);
  array[size(frame)] real element;
  for (b in 1:size(frame)) {
    real z = expm1(frame[b]);
    real log_comoving = light[b] + log_unit - frame[b];
    // d ln d_GW / d ln d_C, through the redshift and then directly.
    real slope = 1 + exp(light[b] - 2 * frame[b]) * expansion_rate(z, Om, w0, wa)
                     * (1 - n * (1 - Xi0 / propagation(z, Xi0, n))
                        + planck_mass_running(z, Om, w0, wa, c_M) / 2);
    if (table.3 != 4) {
      slope += (table.3 - 4) / 2 * inv_logit(table.5 * (log_comoving - table.4));
    }
    element[b] = 4e-9 * pi() * exp(3 * (log_comoving - log_d[b]) - frame[b] - 2 * mass_frame[b])
                 / slope;
  }
  return element;
}

/** The merger rate over its value at z = 0 (Madau & Dickinson 2014). */
vector madau_dickinson(vector z, real gamma, real kappa, real z_p) {
  vector[rows(z)] x = log1p(z);
  return exp(gamma * x - log1p_exp((gamma + kappa) * (x - log1p(z_p)))
             + log1p_exp(-(gamma + kappa) * log1p(z_p)));
}
