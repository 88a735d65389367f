"""Telling how each agent is doing, and keeping those alive that should be."""
