"""Tasks: what is to be done, on whose authority, after what, and by whom."""
