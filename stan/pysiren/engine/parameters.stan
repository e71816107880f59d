array[pysiren_n_probes] real pysiren_probe;
array[2 * pysiren_finishing * (E + 1)] real pysiren_given;
array[pysiren_n_free] real pysiren_position;
