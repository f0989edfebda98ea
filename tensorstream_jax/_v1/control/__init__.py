"""Branches, loops, Python functions, printing and checks."""
