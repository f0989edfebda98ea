"""Measures tensorstream-jax against its speed targets. Start with `python -m benchmarks --help`."""
