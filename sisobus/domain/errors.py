"""Every error has a stable code, and a message that gives the cause and the next step."""


class SisobusError(Exception):
    status = 500
    """The HTTP status that carries this kind of error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def as_json(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message}}


class Refused(SisobusError):
    """The command was not carried out, and asking again unchanged will not help."""

    status = 400


class Unauthenticated(Refused):
    status = 401


class Denied(Refused):
    """A refusal on grounds of authority or limits. These go on the team's record."""

    status = 403


class Damaged(Refused):
    """The log does not read back as it was written."""

    status = 409
    seq = 0
    """The event at which it shows, if that is known."""


class NotNow(SisobusError):
    """The hub or its store could not be reached in time. A write may or may not be stored."""

    status = 503
    key: str | None = None
    """For a write, the idempotency key with which it can be repeated safely."""

    def __init__(self, code: str, message: str, how_to_repeat: str = "") -> None:
        super().__init__(code, f"{message} {how_to_repeat}" if how_to_repeat else message)
        self.trouble = message
        """The message without the advice to repeat under a key, which not every caller can take."""

    def as_json(self) -> dict[str, dict[str, str]]:
        return {"error": super().as_json()["error"] | ({"key": self.key} if self.key else {})}


def error_for(status: int, code: str, message: str) -> SisobusError:
    kinds = {kind.status: kind for kind in (Refused, Unauthenticated, Denied, Damaged, NotNow)}
    return kinds.get(status, SisobusError)(code, message)
