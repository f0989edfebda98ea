"""Storing what a call gives in the variables, in place."""
