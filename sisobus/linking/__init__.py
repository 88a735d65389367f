"""The ssh gate, and the connections and secrets of links to other installations."""
