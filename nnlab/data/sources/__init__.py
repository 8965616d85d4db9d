"""One module for each `data.kind`, and the readers of inference data."""
