"""Leases on paths, which keep two agents out of the same files."""
