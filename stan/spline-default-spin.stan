// Power Law + Spline with the Default spin model (Li et al. 2024, arXiv:2406.11607).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    // Mass: a power law, bent by a cubic spline through the values f.
    #include parts/pairing.stan
    vector[G] primary = power_law(m, -alpha, m_min, m_max, softness) .* exp(mass_spline * f)
                        .* low_edge;
    p_mass .*= interpolate(normalised(primary, dm) ./ secondary_total, m1_cell, m1_position);

    #include parts/default_spin.stan

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
