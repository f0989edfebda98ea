"""What knows no graph: dtypes, shapes, literals, op definitions, and the store of variables."""
