from sisobus.domain.archive.events import ArchiveSealed, ErasureBegan, ErasureFinished
from sisobus.domain.registry import evolves
from sisobus.domain.state import State


@evolves(ArchiveSealed)
def sealed(state: State, event: ArchiveSealed) -> None:
    state.archive.files, state.archive.shelf, state.archive.folder = event.files, event.shelf, event.folder
    if (place := f"{event.folder}/{event.shelf}") not in state.archive.places:
        state.archive.places.append(place)


@evolves(ErasureBegan)
def began(state: State, event: ErasureBegan) -> None:
    state.archive.erasing[event.seq] = event.cuts


@evolves(ErasureFinished)
def finished(state: State, event: ErasureFinished) -> None:
    state.archive.erased = event.seq
    if any(cut.fields for cut in state.archive.erasing.pop(event.cause or 0, ())):
        state.archive.refolded = event.seq
