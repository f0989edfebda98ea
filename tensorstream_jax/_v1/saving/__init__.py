"""Checkpoints under a path prefix, and the graphs beside them."""
