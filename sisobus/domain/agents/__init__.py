"""Agents, their lives, tokens and panes."""
