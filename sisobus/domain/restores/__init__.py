"""What a restore retires and holds."""
