"""Samples, checks, scores and rates: `ifonly sample`, `evaluate` and `rates`."""
