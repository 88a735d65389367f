"""One module for each kind of effect. Each looks before it acts, so it can be repeated."""
