"""The `tensorstream` and `model_utils` commands."""
