from sisobus.domain.mirrors import Wanted, mirrors
from sisobus.domain.state import State


@mirrors("page")
def wanted(state: State) -> Wanted:
    return Wanted(state.seq, eager=False)
