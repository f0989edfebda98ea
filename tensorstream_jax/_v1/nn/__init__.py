"""`tf.nn`, but for its recurrent networks."""
