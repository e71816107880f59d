// Two subpopulations of black holes, told apart by mass alone (Li et al. 2024, arXiv:2406.11607).
functions {
  #include functions/library.stan
}
#include blocks/inputs.stan
transformed parameters {
  #include blocks/results.stan
  {
    #include blocks/source_frame.stan

    #include parts/subpopulations.stan

    #include parts/no_spin.stan

    #include parts/madau_dickinson.stan
    #include blocks/likelihood.stan
  }
}
#include blocks/outputs.stan
