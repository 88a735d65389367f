"""Pane hosts, and what runs in a pane."""
