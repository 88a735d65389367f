"""The system log (id, teams, service tokens) and the commands about the hub itself."""
