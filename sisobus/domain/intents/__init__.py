"""The operator's own words."""
