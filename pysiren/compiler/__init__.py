"""Stan as a language: its source text, its compiler, and the executables that it makes."""
