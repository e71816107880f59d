array[pysiren_n_free] real pysiren_free = lower_upper_bound_jacobian(pysiren_position, pysiren_low,
                                                                     pysiren_high);
array[pysiren_n_slots] real pysiren_slot = slot_values(pysiren_free, pysiren_source, pysiren_fixed);
vector[pysiren_summing * N] pysiren_weight;
vector[pysiren_auditing * N] pysiren_p_mass;
vector[pysiren_auditing * N] pysiren_p_spin;
vector[pysiren_auditing * B] pysiren_psi;
