// The secondary follows m2^beta, tapered at the low edge and normalised below m1.
vector[G] low_edge = taper(m, m_min, delta_m, softness);
vector[G] secondary = power(m, beta) .* low_edge;
vector[G] secondary_total = running_integral(secondary, dm);
vector[N] p_mass = interpolate(secondary, m2_cell, m2_position);
