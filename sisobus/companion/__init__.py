"""The companion repo: a team as files that people can read and version, and the way back in."""
