"""Calling compiled code, and the host's work around it."""
