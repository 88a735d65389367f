"""Deploying a public page, and proving that it is live."""
