"""The log in Redis and everything derived from it."""
