vector[N] p_tilts = aligned_tilts(cos_tilt_1, cos_tilt_2, zeta_t, sigma_t);
