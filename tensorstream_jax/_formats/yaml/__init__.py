"""YAML text as Ruby reads and writes it."""
