"""From this package's graphs and ops to TensorFlow's GraphDefs and op types."""
