"""TensorFlow 1's signatures and meanings, over the one graph and engine. See `compat.v1`."""
