"""The fault suite. docs/faults.md gives its method."""
