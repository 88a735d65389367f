"""Mail: messages, briefs, reports and handoffs, their inboxes and their trails."""
