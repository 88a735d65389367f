"""Following the transcripts of every team's agents, for their cost and the operator's words."""
