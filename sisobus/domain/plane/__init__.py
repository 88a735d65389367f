"""Intents and tasks as work items in Plane, and what people do to those."""
