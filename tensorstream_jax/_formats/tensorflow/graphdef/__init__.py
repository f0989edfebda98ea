"""The GraphDef message, and the values that it holds."""
