"""The catalog, and how one is put together from events and injections."""
