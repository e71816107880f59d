"""From events and injections that have been read to a catalog."""
