"""Making, measuring, rearranging, cutting and joining tensors."""
