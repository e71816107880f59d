// Broken Power Law + 2 Peaks, the mass model of GWTC-4, with no spin model.
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    // Mass: a broken power law plus two Gaussians. Uniform shares that sum to at most 1 are a
    // flat Dirichlet distribution.
    violation += fdim(lambda_g_low + lambda_g_high, 1) / 0.02;
    vector[G] primary
        = (fdim(1, lambda_g_low + lambda_g_high)
           * broken_power_law(m, -alpha_1, -alpha_2, m_break, m_min_1, m_max, softness)
           + lambda_g_low * gaussian_peak(m, mu_g_low, sigma_g_low, m_min_1, softness)
           + lambda_g_high * gaussian_peak(m, mu_g_high, sigma_g_high, m_min_1, softness))
          .* taper(m, m_min_1, delta_m_1, softness);

    // The secondary has a low edge of its own, no higher than the primary's.
    violation += fdim(m_min_2, m_min_1) / 0.1;
    vector[G] secondary = power(m, beta) .* taper(m, fmin(m_min_2, m_min_1), delta_m_2, softness);
    vector[G] secondary_total = running_integral(secondary, dm);
    vector[N] p_mass = interpolate(normalised(primary, dm) ./ secondary_total, m1_cell, m1_position)
                       .* interpolate(secondary, m2_cell, m2_position);

    #include parts/no_spin.stan

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
