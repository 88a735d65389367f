"""The harnesses' transcripts: a reader for each format, and the prices of what they show."""
