"""Executors, which train tiles in threads, in processes or on a Dask cluster."""
