"""The command line: a lazily loaded module per subject that parses, calls the client and prints."""
