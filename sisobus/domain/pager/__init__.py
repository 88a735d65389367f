"""Calling the operator, once, for what needs a person."""
