"""The part of the history index that finds words and conversations. It is filled only once someone asks."""
