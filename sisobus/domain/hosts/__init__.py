"""The machines of an installation."""
