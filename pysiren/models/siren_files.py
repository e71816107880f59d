def bright_siren(*a, **k): raise NotImplementedError
