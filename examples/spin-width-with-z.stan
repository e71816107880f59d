// Started from spin-transition. Edit p_mass, p_spin and psi; priors are in spin-width-with-z.toml.
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
// Below the transition, the logarithm of the width of chi_eff is a straight line in redshift.
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    // Mass: Power Law + Peak (Tong et al. eq. 6-8), tabulated on the grid m.
    // The secondary follows m2^beta, tapered at the low edge and normalised below m1.
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[G] secondary_total = running_integral(secondary, dm);
    vector[N] p_mass = interpolate(secondary, m2_cell, m2_position);

    // The primary is a power law plus a Gaussian, with the same taper.
    vector[G] continuum = (1 - lambda_g) * power_law(m, -alpha, m_min, m_max, softness) .* low_edge;
    if (xi_z == 0 && H0_peak == H0_edges) {
      vector[G] peak = lambda_g * gaussian_peak(m, mu_g, sigma_g, m_min, softness) .* low_edge;
      p_mass .*= interpolate(normalised(continuum + peak, dm) ./ secondary_total, m1_cell, m1_position);
    } else {
      // The peak sits at mu_g (1 + xi_z z), or follows a Hubble constant of its own.
      #include blocks/moving_peak.stan
    }

    // Spin: chi_eff is narrow below m_t and broad above it (eq. 11).
    #include blocks/spin_frame.stan
    vector[N] is_heavy = interpolate(above(m, m_t, softness), spin_m1_cell, spin_m1_position);
    vector[N] width_chi = exp(log(10) * (log10_sigma_chi + slope_z * (spin_z - 0.3)));
    vector[N] light = varying_normal(chi_eff, rep_vector(mu_chi, N), width_chi, -1, 1);
    real sigma_u = blurred(10 ^ log10_sigma_u, softness);
    vector[N] heavy = blend(truncated_normal(chi_eff, mu_u, sigma_u, -1, 1),
                            centred_uniform(chi_eff, w, softness), rep_vector(zeta, N));
    vector[N] p_spin = blend(light, heavy, is_heavy) ./ isotropic_chi_eff;

    // Redshift: the merger rate psi(z), with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
