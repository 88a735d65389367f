"""The rules of the bus: pure functions over events and state, a folder per subject."""
