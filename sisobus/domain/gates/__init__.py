"""Governance: what is held for approval, who is stopped, and what an agent may do with its tools."""
