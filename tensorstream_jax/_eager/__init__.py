"""Eager execution: contexts, gradient tapes and compiled functions."""
