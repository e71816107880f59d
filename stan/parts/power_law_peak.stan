// Mass: Power Law + Peak (Tong et al. eq. 6-8), tabulated on the grid m.
#include parts/pairing.stan

// The primary is a power law plus a Gaussian, with the same taper.
vector[G] continuum = (1 - lambda_g) * power_law(m, -alpha, m_min, m_max, softness) .* low_edge;
if (xi_z == 0 && H0_peak == H0_edges) {
  vector[G] peak = lambda_g * gaussian_peak(m, mu_g, sigma_g, m_min, softness) .* low_edge;
  p_mass .*= interpolate(normalised(continuum + peak, dm) ./ secondary_total, m1_cell, m1_position);
} else {
  // The peak sits at mu_g (1 + xi_z z), or follows a Hubble constant of its own.
  #include blocks/moving_peak.stan
}
