"""Graphs as JAX functions, and JAX functions as ops."""
