// Power Law + Peak with the Default spin model (Abbott et al. 2023, arXiv:2111.03634).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    #include parts/power_law_peak.stan

    #include parts/default_spin.stan

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
