"""The one process that writes: API, authority, writers, effect dispatch and supervision."""
