"""Devices and hosts, and which of them holds or runs what."""
