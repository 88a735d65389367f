"""The adapter for Plane."""
