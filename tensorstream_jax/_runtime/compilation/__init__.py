"""Handing traced stages to XLA, and caching the code."""
