"""From a config and a dataset to a network, and from a run to predictions."""
