"""Self-contained HTML: the templates and styles that every page shares, and the team page."""
