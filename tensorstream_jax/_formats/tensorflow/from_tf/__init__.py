"""From TensorFlow's op types and GraphDefs to this package's ops and graphs."""
