{
  #include pysiren/weights.stan
  if (pysiren_sampling) {
    #include pysiren/target.stan
  } else if (pysiren_summing) {
    pysiren_weight = sample_weight;
    if (pysiren_auditing) {
      pysiren_p_mass = p_mass;
      pysiren_p_spin = p_spin;
      pysiren_psi = psi;
    }
  }
}
