"""The state that one pass over a plan carries along."""
