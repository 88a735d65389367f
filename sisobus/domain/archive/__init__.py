"""Old events that have moved from Redis to sealed files, and erased bodies."""
