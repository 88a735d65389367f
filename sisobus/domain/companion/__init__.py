"""The companion repo: what an export reads, and what an import records."""
