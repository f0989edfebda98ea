"""Frozen graphs: a trained model in one file, if need be in ops that the gem runs."""
