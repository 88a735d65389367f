"""What is owed to the outside world, and the attempts to do it."""
