"""TensorFlow's op types and GraphDef files."""
