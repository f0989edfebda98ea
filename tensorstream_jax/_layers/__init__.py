"""Layers: ops together with the variables that they need."""
