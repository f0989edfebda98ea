"""The YAML graph: the gem's format, and what we add to it."""
