// Mass: each black hole comes from one of two subpopulations, and they pair as q^beta (eq. 1-4).
violation += fdim(20, m_max_1 - m_min_1) + fdim(20, m_max_2 - m_min_2);
vector[G] shape_1 = power(m, -alpha_1) .* exp(mass_spline * f_1)
                    .* taper(m, m_min_1, delta_low_1, softness)
                    .* upper_taper(m, m_max_1, delta_up_1, softness);
vector[G] shape_2 = power(m, -alpha_2) .* exp(mass_spline * f_2)
                    .* above(m, m_min_2, softness) .* below(m, m_max_2, softness);
vector[G] first = (1 - r_2) * normalised(shape_1, dm);
vector[G] second = r_2 * normalised(shape_2, dm);
vector[G] both = first + second;
vector[G] second_share = second ./ (both + 1e-100);

vector[N] p_mass;
vector[N] primary_in_2;  // the probability of the second subpopulation, given the mass
vector[N] secondary_in_2;
if (H0_1 == H0_2) {
  real pairs = integral(both .* partner_integral(both, beta, m, dm), dm) / 2;
  p_mass = interpolate(both .* power(m, -beta) / pairs, m1_cell, m1_position)
           .* interpolate(both .* power(m, beta), m2_cell, m2_position);
  primary_in_2 = interpolate(second_share, m1_cell, m1_position);
  secondary_in_2 = interpolate(second_share, m2_cell, m2_position);
} else {
  #include blocks/shifted_subpopulation.stan
}
real m_99 = reporting ? mass_quantile(first, 0.99, m, dm) : 0;
real m_995 = reporting ? mass_quantile(first, 0.995, m, dm) : 0;
