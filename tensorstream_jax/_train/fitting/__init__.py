"""Whole passes over data: `fit`, `evaluate` and `predict`."""
