// Two subpopulations of black holes, each with its own spins (Li et al. 2024, arXiv:2406.11607).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    #include parts/subpopulations.stan

    // Spin: the second subpopulation spins faster, which fixes the labels (eq. 5).
    violation += fdim(mu_a_1, mu_a_2) / 0.02;
    if (H0_spin != H0_mass && H0_1 == H0_2) {
      #include blocks/spin_frame.stan
      // In this frame a mass can lie outside both subpopulations: it takes the nearer one's spins.
      vector[G] nearer = above(m, (fmin(m_max_1, m_min_2) + m_min_2) / 2, softness);
      vector[G] share = (second + 1e-30 * (m_max_2 > m_max_1) * nearer) ./ (both + 1e-30);
      primary_in_2 = interpolate(share, spin_m1_cell, spin_m1_position);
      secondary_in_2 = interpolate(share, spin_m2_cell, spin_m2_position);
    }
    real fast_width = blurred(sigma_a_2, softness);
    vector[N] fast_1 = truncated_normal(a_1, mu_a_2, fast_width, 0, 1);
    vector[N] fast_2 = truncated_normal(a_2, mu_a_2, fast_width, 0, 1);
    vector[N] p_a_1 = blend(truncated_normal(a_1, mu_a_1, sigma_a_1, 0, 1), fast_1, primary_in_2);
    vector[N] p_a_2 = blend(truncated_normal(a_2, mu_a_1, sigma_a_1, 0, 1), fast_2, secondary_in_2);
    #include parts/tilts.stan
    vector[N] p_spin = p_a_1 .* p_a_2 .* p_tilts;

    if (reporting) {  // membership given the spin as well as the mass
      primary_in_2 .*= fast_1 ./ (abs(p_a_1) + 1e-300);
      secondary_in_2 .*= fast_2 ./ (abs(p_a_2) + 1e-300);
    }

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
