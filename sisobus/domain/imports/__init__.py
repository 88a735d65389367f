"""Whole conversations, kept as redacted copies. The log has only their manifest."""
