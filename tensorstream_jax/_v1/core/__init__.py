"""The views of tensors and graphs that TensorFlow's programs see, and the way to and from them."""
