"""Optimizers, schedules, moving averages and summaries."""
