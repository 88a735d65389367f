"""The team page: when it is owed, and what it reads beyond the usual queries."""
