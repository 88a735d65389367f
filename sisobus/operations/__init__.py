"""Work that runs beside the hub rather than in it."""
