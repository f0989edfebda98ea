"""Branches, loops, ordering, checks and derivatives."""
