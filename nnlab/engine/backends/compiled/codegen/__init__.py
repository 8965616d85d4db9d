"""Generators of the loops that make up a kernel."""
