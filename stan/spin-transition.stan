// Power Law + Peak, with spins that change at the mass m_t (Tong et al. 2025, arXiv:2502.10780).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    #include parts/power_law_peak.stan

    // Spin: chi_eff is narrow below m_t and broad above it (eq. 11).
    #include blocks/spin_frame.stan
    vector[N] is_heavy = interpolate(above(m, m_t, softness), spin_m1_cell, spin_m1_position);
    vector[N] light = truncated_normal(chi_eff, mu_chi, 10 ^ log10_sigma_chi, -1, 1);
    real sigma_u = blurred(10 ^ log10_sigma_u, softness);
    vector[N] heavy = blend(truncated_normal(chi_eff, mu_u, sigma_u, -1, 1),
                            centred_uniform(chi_eff, w, softness), rep_vector(zeta, N));
    vector[N] p_spin = blend(light, heavy, is_heavy) ./ isotropic_chi_eff;

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
