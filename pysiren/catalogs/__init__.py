"""The catalog, its checks and its file."""
