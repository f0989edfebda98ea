"""From a graph to pure JAX functions. This layer knows kinds of op, not single ops."""
