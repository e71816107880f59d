// Power Law + Peak, with no spin model (Tong, Fishbach & Thrane 2025, arXiv:2502.10780).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    #include parts/power_law_peak.stan

    #include parts/no_spin.stan

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
