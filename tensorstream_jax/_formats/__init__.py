"""Graphs and variables in files."""
