"""Questions and small jobs that need a pane host, and that someone is waiting for. They are not events."""
