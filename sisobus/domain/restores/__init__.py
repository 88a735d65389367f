"""Backups, restores and mends, as far as the log records them, and what a log that went back holds."""
