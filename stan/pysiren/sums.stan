// Sets log_likelihood from p_mass, p_spin and psi.
{
  #include pysiren/weights.stan
  #include pysiren/target.stan
}
