"""A link's calls over the gate: a line of JSON each way, holding what HTTP would carry.

One call of each route may be open, so the route tells whose answer a line is.
"""

import os
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from sisobus.domain.errors import NotNow, Refused, SisobusError, Unauthenticated

Route = Literal["link/push", "link/pull"]


class Asked(Struct, frozen=True, forbid_unknown_fields=True):
    route: Route
    request: Raw


class Answered(Struct, frozen=True):
    route: Route
    status: int
    answer: Raw


def parting_error(status: int, complaints: bytes, speaker: str) -> SisobusError | None:
    """The error with which sisobus ended at the far end of an ssh session, if it was sisobus that ran."""
    try:
        error = msgspec.json.decode(complaints.strip().rpartition(b"\n")[2], type=dict[str, dict[str, str]])["error"]
        kind = NotNow if status == os.EX_TEMPFAIL else Unauthenticated if error["code"] == "bad_token" else Refused
        return kind(error["code"], f"{speaker}: {error['message']}")
    except (msgspec.DecodeError, UnicodeError, KeyError):
        return None
