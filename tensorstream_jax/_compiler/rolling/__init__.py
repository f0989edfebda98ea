"""The rewrite that rolls a loop up again, which a program unrolled while it built its graph."""
