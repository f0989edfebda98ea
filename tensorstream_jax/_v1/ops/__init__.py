"""The op functions."""
