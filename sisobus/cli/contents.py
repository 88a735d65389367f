"""The list of commands in `sisobus --help`: a first day's with a line each, and then the names of all by subject."""

import click

FIRST = {
    "demo": "See a report survive a crash. It needs no agent or account.",
    "team new": "Make a team, and start its Agent Zero.",
    "chat zero": "Talk with Agent Zero, and read its reports.",
    "status": "Show the agents, today's dollars, and what needs you.",
    "console": "Watch and steer every team in a browser.",
    "doctor": "Check the installation, and say how to fix what is wrong.",
}
SUBJECTS = {
    "Mail": "send report inbox ack message send-many chat threads thread search",
    "Teams": "team status digest console kit",
    "Agents": "spawn attach screen await health park resume restart close agent",
    "Work": "orient intent task brief handoff accept reject checkpoint schedule lease workspace term browse",
    "Decisions": "approvals approve plan signal cost budget",
    "Sharing": "export import history page render publish plane",
    "The log": "log state why replay archive erase",
    "The hub": "up down info service tick pager host token completion demo",
    "Recovery": "doctor dead-letters backup restore release mend",
    "Connecting": "mcp subscription link gate",
}
_STOPPING = " `sisobus close NAME` ends an agent, `sisobus team pause` rests a team, and `sisobus down` stops the hub."
_STARTING = " `sisobus team new NAME` makes a team, `sisobus spawn NAME` starts an agent, and `sisobus up` the hub."
GUESSES = dict.fromkeys(("stop", "kill", "quit"), _STOPPING) | dict.fromkeys(("start", "init", "new"), _STARTING)
"""What people try, where the nearest spelling would mislead."""


def write(formatter: click.HelpFormatter) -> None:
    with formatter.section("Start here"):
        formatter.write_dl(list(FIRST.items()))
    with formatter.section("All commands (`sisobus help COMMAND` explains one)"):
        formatter.write_dl(list(SUBJECTS.items()))
