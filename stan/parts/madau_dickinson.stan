// Redshift: the merger rate psi(z), with psi(0) = 1.
vector[B] psi = madau_dickinson(node_z, gamma, kappa, z_p);
