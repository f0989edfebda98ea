"""TensorFlow's checkpoints: `prefix.index`, `prefix.data-*` and the file `checkpoint`."""
