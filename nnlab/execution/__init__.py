"""Splitting a population into tiles, and training them on cores or on a cluster."""
