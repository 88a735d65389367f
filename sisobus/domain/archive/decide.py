from sisobus.domain.archive.commands import BeginErasure, FinishErasure, Seal
from sisobus.domain.archive.events import ArchiveSealed, ErasureBegan, ErasureFinished
from sisobus.domain.draft import Draft
from sisobus.domain.event import Record
from sisobus.domain.names import OPERATOR, SYSTEM
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

BATCH_EVENTS = 20_000
EVENTS_PER_FILE_LISTED = 50


def is_due(state: State, floor: int, keep: int) -> bool:
    """Each seal lists every file, so the more files there are, the more events must wait for the next."""
    least = max(min(keep, BATCH_EVENTS), EVENTS_PER_FILE_LISTED * len(state.archive.files))
    return state.seq - keep - floor + 1 >= least


@decides(Seal)
def seal(command: Seal, state: State, context: Context) -> list[Record]:
    return [(ArchiveSealed(command.files, command.shelf, command.folder), b"")]


@decides(BeginErasure)
def begin(command: BeginErasure, state: State, context: Context) -> list[Record]:
    return [(ErasureBegan(command.of, command.cuts, command.elsewhere), "\n".join(command.unreached).encode())]


@decides(FinishErasure)
def finish(command: FinishErasure, state: State, context: Context) -> list[Record]:
    if command.began not in state.archive.erasing:
        return []
    draft = Draft(state, context)
    seq = draft.add(ErasureFinished(cause=command.began), "\n".join(command.unreached))
    if command.unattended and state.team != SYSTEM:
        news = (
            f"An erasure that was interrupted is now done. `sisobus why {seq} --json` names the copies that are left."
        )
        draft.tell(OPERATOR, news, seq)
    return draft.records
