// Spin: the LVK's Default model. Beta magnitudes, whose shape parameters must be positive.
violation += fdim(sigma_a, sqrt(mu_a * (1 - mu_a))) / 0.01;
#include parts/tilts.stan
vector[N] p_spin = beta_magnitudes(log_a, log1m_a, mu_a, sigma_a) .* p_tilts;
