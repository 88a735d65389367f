"""Commands that need more than a decision or a pure query: they wait, or read the log, or see the hub."""
