"""`tf.data`: pipelines that run on NumPy arrays, and whose elements a session feeds itself."""
