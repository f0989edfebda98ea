"""Derivatives, which JAX works out."""
