"""Tokens and dollars, and the limits on them."""
