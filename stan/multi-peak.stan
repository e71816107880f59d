// Multi Peak, with no spin model (Abbott et al. 2021, arXiv:2010.14533).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    // Mass: a power law plus two Gaussians, tabulated on the grid m.
    #include parts/pairing.stan
    vector[G] peaks
        = lambda_low * gaussian_peak(m, mu_g_low, sigma_g_low, m_min, softness)
          + (1 - lambda_low) * gaussian_peak(m, mu_g_high, sigma_g_high, m_min, softness);
    vector[G] primary = ((1 - lambda_g) * power_law(m, -alpha, m_min, m_max, softness)
                         + lambda_g * peaks) .* low_edge;
    p_mass .*= interpolate(normalised(primary, dm) ./ secondary_total, m1_cell, m1_position);

    #include parts/no_spin.stan

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
