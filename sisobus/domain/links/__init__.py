"""Links to other installations."""
