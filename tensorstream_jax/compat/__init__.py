"""Namespaces with another library's signatures and meanings: `compat.v1` is TensorFlow 1's."""
