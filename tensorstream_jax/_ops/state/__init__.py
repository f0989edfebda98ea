"""Constants, placeholders and variables, and what writes to those."""
