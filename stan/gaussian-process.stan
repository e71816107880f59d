// A power law bent by a Gaussian process, no spin model (after Farah et al. 2024, arXiv:2404.02210)
functions {
  #include pysiren/functions.stan
}
data {
  #include pysiren/data.stan
}
transformed data {
  #include pysiren/grids.stan
  real w0 = -1, wa = 0, Xi0 = 1, n = 2;  // a cosmological constant, and general relativity
  real Om = 0.3065;

  // A basis of sines in ln m that are zero at 1.5 and 300 (Solin & Sarkka 2020, arXiv:1401.5508).
  real gp_span = log(300 / 1.5);
  vector[40] frequency = pi() / gp_span * linspaced_vector(40, 1, 40);
  matrix[G, 40] sines = sqrt(2 / gp_span) * sin(fmin(fmax(log(m / 1.5), 0), gp_span) * frequency');
}
parameters {
  real<lower=10, upper=200> H0;
  real<lower=-4, upper=12> beta;
  real<lower=2, upper=10> m_min;
  real<lower=0, upper=10> delta_m;
  real<lower=1.5, upper=12> alpha;
  real<lower=50, upper=200> m_max;
  real<lower=0, upper=3> gp_amplitude;
  real<lower=0.1, upper=1> gp_length;
  vector[40] gp;
  real<lower=0, upper=12> gamma;
  real<lower=0, upper=6> kappa;
  real<lower=0, upper=4> z_p;
}
transformed parameters {
  real log_likelihood;
  {
    #include pysiren/source_frame.stan

    // Mass: a power law times exp of a Matern-5/2 process in ln m, from the root of its spectrum.
    real k = sqrt(5) / gp_length;
    vector[40] strength = power(square(frequency) + rep_vector(square(k), 40), -1.5);
    vector[G] bend = sines * fma(gp_amplitude * sqrt(16 * k ^ 5 / 3), strength .* gp, 0);
    vector[G] low_edge = taper(m, m_min, delta_m, softness);
    vector[G] primary = power_law(m, -alpha, m_min, m_max, softness) .* exp(bend) .* low_edge;
    vector[G] secondary = power(m, beta) .* low_edge;
    vector[N] p_mass = paired(primary, secondary, dm, m1_cell, m1_position, m2_cell, m2_position);

    // Spin: isotropic and uniform in magnitude, which is what p_spin is measured against.
    vector[N] p_spin = ones_vector(N);

    // Redshift: the merger rate, with psi(0) = 1.
    vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
    #include pysiren/sums.stan
  }
}
model {
  gp ~ normal(0, 1);
  gp_length ~ log_uniform(0.1, 1);
  target += log_likelihood;
}
