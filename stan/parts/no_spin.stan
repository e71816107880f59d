// Spin: isotropic and uniform in magnitude, which is what p_spin is measured against.
vector[N] p_spin = ones_vector(N);
