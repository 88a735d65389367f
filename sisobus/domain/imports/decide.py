from typing import cast

from sisobus.domain.event import Record
from sisobus.domain.imports.commands import RecordImport
from sisobus.domain.imports.events import HistoryImported
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State


@decides(RecordImport)
def record_import(command: RecordImport, state: State, context: Context) -> list[Record]:
    context.recall(state, seqs := {seq for marked in context.marked.values() for seq in marked})
    known = {(one.sha256, one.copy_sha256) for seq in seqs for one in cast(HistoryImported, context.past[seq]).copies}
    new = {one.sha256: one for one in command.copies if (one.sha256, one.copy_sha256) not in known}
    return [(HistoryImported(tuple(new.values())), b"")] if new else []
