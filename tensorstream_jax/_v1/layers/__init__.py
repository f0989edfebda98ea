"""`tf.layers`: objects that own variables, and the functions that make and call one."""
