"""The passive graph: nodes, tensors, shapes, variables, names, and the types of op definitions."""
