"""A team as a whole: its founding, its status and the refusals on its record."""
