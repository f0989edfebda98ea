"""What programs use beside the graph: flags, logs and files."""
