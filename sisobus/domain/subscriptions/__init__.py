"""Named cursors on the log, for other programs."""
