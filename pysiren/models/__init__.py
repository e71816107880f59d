"""What a model is: its Stan program, its priors and its options."""
