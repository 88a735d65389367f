"""Background terminals. tmux holds them; the log holds only who opened which."""
