// A flat universe without radiation, with dark energy w(z) = w0 + wa z/(1+z), in which
// gravitational waves travel d_GW = d_L [Xi0 + (1 - Xi0)/(1+z)^n] (Belgacem et al. 2018).

/** c / H0 in Mpc. */
real hubble_distance(real H0) {
  return 299792.458 / H0;
}

/** E(z) = H(z) / H0. */
real expansion_rate(real z, real Om, real w0, real wa) {
  real x = 3 * log1p(z);
  return sqrt(Om * exp(x) + (1 - Om) * exp((1 + w0 + wa) * x - 3 * wa * z / (1 + z)));
}

/** d_GW / d_L. */
real propagation(real z, real Xi0, real n) {
  return Xi0 + (1 - Xi0) * exp(-n * log1p(z));
}

/** ln(H0 d_GW / c) at ascending redshifts, the first of them close to zero. */
array[] real integrate_distance(array[] real z, real Om, real w0, real wa, real Xi0, real n) {
  array[size(z)] real log_distance;
  real comoving = 0;
  for (k in 1:size(z)) {
    real previous = k == 1 ? 0.0 : z[k - 1];
    comoving += (z[k] - previous) / expansion_rate((z[k] + previous) / 2, Om, w0, wa);
    log_distance[k] = log(comoving * (1 + z[k]) * propagation(z[k], Xi0, n));
  }
  return log_distance;
}

/** integrate_distance(), unless `table` holds it already: that is for `of` = (Om, w0, wa). */
array[] real distances(array[] real z, array[] real table, array[] real of, real Om, real w0,
                       real wa, real Xi0, real n) {
  array[size(z)] real result = table;
  if (Om != of[1] || w0 != of[2] || wa != of[3] || Xi0 != 1) {
    result = integrate_distance(z, Om, w0, wa, Xi0, n);
  }
  return result;
}

/** ln(1+z) at ascending distances ln(d / Mpc), from a table of ln(H0 d / c) against ln z. */
array[] real log1p_redshift(array[] real log_d, real H0, array[] real table_log_distance,
                            array[] real table_log_z) {
  real log_unit = log(hubble_distance(H0));
  array[size(log_d)] real scaled;
  for (b in 1:size(log_d)) {
    scaled[b] = log_d[b] - log_unit;
  }
  return log1p_exp(interpolate_sorted(table_log_distance, table_log_z, scaled));
}

/**
 * (dVc/dz) / ((1+z) dd/dz) / d^2: the volume-time in Gpc^3 for each Mpc of distance d and each
 * unit of detector time. Dividing by d^2 leaves a flat function that interpolates well.
 * It is also divided by (1+z)^2 in the frame of the masses, which makes those detector-frame masses.
 *
 * @param frame, mass_frame ln(1+z) at the distances ln(d / Mpc), under H0 and for the masses
 */
array[] real volume_element(array[] real frame, array[] real mass_frame, array[] real log_d, real H0,
                            real Om, real w0, real wa, real Xi0, real n) {
  real log_unit = log(hubble_distance(H0));
  array[size(frame)] real element;
  for (b in 1:size(frame)) {
    real z = expm1(frame[b]);
    real Xi = propagation(z, Xi0, n);
    real stretch = Xi + exp(log_d[b] - log_unit - 2 * frame[b]) * expansion_rate(z, Om, w0, wa)
                        * (1 - n * (1 - Xi0 / Xi));
    element[b] = 4e-9 * pi() * exp(-4 * frame[b] - 2 * mass_frame[b]) / (square(Xi) * stretch);
  }
  return element;
}

/** The merger rate over its value at z = 0 (Madau & Dickinson 2014). */
vector madau_dickinson(vector z, real gamma, real kappa, real z_p) {
  vector[rows(z)] x = log1p(z);
  return exp(gamma * x - log1p_exp((gamma + kappa) * (x - log1p(z_p)))
             + log1p_exp(-(gamma + kappa) * log1p(z_p)));
}
