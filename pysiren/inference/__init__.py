"""From a catalog and a model to the exact posterior."""
