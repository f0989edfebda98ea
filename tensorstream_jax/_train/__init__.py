"""Optimizers, schedules, the global step and training loops."""
