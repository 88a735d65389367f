"""A git worktree for a task, from its making through the gate and the landing to its removal."""
