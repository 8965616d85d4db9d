"""From a config to a run directory, and from a run to predictions."""
