"""Finding what was said: full-text search, and mail by conversation."""
