"""The team's browser: who may use it, and screenshots as evidence."""
