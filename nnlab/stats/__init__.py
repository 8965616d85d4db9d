"""Confidence intervals and significance tests, shared by sweeps and reports."""
