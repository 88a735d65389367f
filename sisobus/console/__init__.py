"""The web console: which commands each view asks, which its forms run, and how the answers are laid out."""
