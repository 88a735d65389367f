"""What an agent in a pane does with its mail: receipts that are awaited, turns, stops, and waits for those."""
