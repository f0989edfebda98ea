"""Interpreting a plan, and tracing that into pure JAX functions."""
