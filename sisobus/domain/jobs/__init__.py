"""Jobs: a brief, from its work order to the acceptance of its handoff."""
