"""Where an installation keeps its files, and how it is set up."""
