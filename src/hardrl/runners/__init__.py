"""Carrying out one `RunSpec` in a clean process, here or on Dask, and noting what the run read."""
