from sisobus.domain.effects.owed import dead_letters
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State
from sisobus.domain.teams.commands import Member, ShowStatus, Status


def members(state: State) -> list[Member]:
    return [
        Member(
            name=agent.name,
            role=agent.role,
            parent=agent.parent,
            state=agent.state,
            pane=agent.pane.id if agent.pane and agent.in_a_pane else None,
            harness=agent.launch.harness if agent.launch else None,
            unread=len(unread(state, agent.name)),
        )
        for agent in state.agents.values()
    ]


@answers(ShowStatus)
def status(query: ShowStatus, state: State, context: Context) -> Status:
    return Status(
        team=state.team,
        state="active",
        agents=members(state),
        tasks={},
        seq=state.seq,
        operator_unread=len(unread(state, OPERATOR)),
        dead_letters=len(dead_letters(state)),
    )
