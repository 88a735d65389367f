"""One project's states, label, work items and comments."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any, get_args

import msgspec
from msgspec import Struct

from sisobus.domain.errors import Refused
from sisobus.domain.names import some
from sisobus.domain.plane.state import Group
from sisobus.domain.plane.work import Sighting
from sisobus_workers.plane.wire import Rejected, Wire

SOURCE = "sisobus"
LABEL = "intent"
MOST_PER_PAGE = 1000


class Row(Struct, frozen=True):
    id: str
    sequence_id: int
    updated_at: datetime
    state: str | None = None
    external_source: str | None = None
    external_id: str | None = None


class Project:
    def __init__(self, wire: Wire) -> None:
        self._wire, self._tracker = wire, wire.tracker
        self._workspace = f"workspaces/{wire.tracker.workspace}"

    def forget(self) -> None:
        """People can change the states and delete the label."""
        for name in ("_states", "_label"):
            vars(self).pop(name, None)

    def check(self) -> None:
        """In a project that has been archived or replaced, every item looks deleted."""
        if (id := self._find()) != self.id:
            self.id = id
            raise Refused("stale_attempt", f"The project {self._tracker.project} has been replaced. Try again.")

    def page(self, path: str, cursor: str | None, size: int, **query: str) -> tuple[list[Any], str | None]:
        """Its results, and the next page's cursor."""
        found = self._wire.ask("GET", path, None, (), per_page=size, **query, **({"cursor": cursor} if cursor else {}))
        if not isinstance(found, dict) or "results" not in found:
            raise Refused("plane_address", f"{self._tracker.url} does not list {path} as Plane does. Check `tracker`.")
        return found["results"], found["next_cursor"] if found["next_page_results"] else None

    def _all(self, path: str, **query: str) -> Iterator[Any]:
        results, cursor = self.page(path, None, MOST_PER_PAGE, **query)
        yield from results
        while cursor:
            results, cursor = self.page(path, cursor, MOST_PER_PAGE, **query)
            yield from results

    @cached_property
    def id(self) -> str:
        return self._find()

    @property
    def _path(self) -> str:
        return f"{self._workspace}/projects/{self.id}"

    def _find(self) -> str:
        workspace, identifier = self._tracker.workspace, self._tracker.project
        try:
            listed = self._all(f"{self._workspace}/projects/", fields="id,identifier,archived_at")
            projects = {one["identifier"]: one for one in listed}
        except Rejected as error:
            if error.http != 403:
                raise
            advice = "Correct `tracker.workspace`, or invite that user."
            raise Refused(
                "plane_project", f"The user of PLANE_API_KEY has no workspace {workspace}. {advice}"
            ) from None
        if identifier not in projects:
            raise Refused(
                "plane_project",
                f"Plane's workspace {workspace} has no project {identifier} for the user of PLANE_API_KEY. "
                f"There are: {some(projects) or 'none'}. Correct `tracker.project`, or add that user to it.",
            )
        if projects[identifier].get("archived_at"):
            raise Refused("plane_project", f"The project {identifier} is archived. Restore it, or remove `tracker`.")
        return str(projects[identifier]["id"])

    @cached_property
    def _states(self) -> dict[str, Any]:
        return {one["id"]: one for one in self._all(f"{self._path}/states/")}

    @cached_property
    def _label(self) -> str:
        return str(self._wire.ask("POST", f"{self._path}/labels/", {"name": LABEL}, expect=(409,))["id"])

    def key_of(self, row: Row) -> str:
        return f"{self._tracker.project}-{row.sequence_id}"

    def sightings(self, rows: list[Row]) -> list[Sighting]:
        if any(row.state and row.state not in self._states for row in rows):
            self.forget()
        states = [(row, self._states.get(row.state or "", {})) for row in rows]
        known = [(row, state) for row, state in states if state.get("group") in get_args(Group)]
        return [Sighting(self.key_of(row), row.id, state["group"], state["name"]) for row, state in known]

    def changes(self, group: Group, is_intent: bool = False) -> dict[str, object]:
        """The fields that put an item in the project's default state of that kind, or else its first."""
        states = [one for one in self._states.values() if one["group"] == group]
        if not states:
            self.forget()
            raise Refused(
                "plane_project", f"The project {self._tracker.project} has no {group} state. Add one in Plane."
            )
        state = min(states, key=lambda one: (not one["default"], one["sequence"]))["id"]
        return {"state": state, "labels": [self._label]} if is_intent else {"state": state}

    def rows(self, cursor: str | None, size: int) -> tuple[list[Row], str | None]:
        fields = ",".join(Row.__struct_fields__)
        results, cursor = self.page(f"{self._path}/work-items/", cursor, size, order_by="-updated_at", fields=fields)
        return msgspec.convert(results, list[Row]), cursor

    def _row(self, method: str, path: str, body: object = None, **query: str) -> Row | None:
        found = self._wire.ask(method, f"{self._path}/work-items/{path}", body, (), **query)
        return msgspec.convert(found, Row) if found else None

    def by_id(self, id: str) -> Row | None:
        return self._row("GET", f"{id}/")

    def by_external_id(self, id: str) -> Row | None:
        """Plane answers with 500 if there are twins."""
        return self._row("GET", "", external_source=SOURCE, external_id=id)

    def by_key(self, key: str) -> Any:
        assert self.id  # For a wrong project, this route would only say that it is forbidden.
        return self._wire.ask("GET", f"{self._workspace}/work-items/{key}/")

    def create(self, external_id: str, fields: dict[str, object]) -> Row | None:
        return self._row("POST", "", fields | {"external_source": SOURCE, "external_id": external_id})

    def change(self, id: str, fields: dict[str, object]) -> Row | None:
        return self._row("PATCH", f"{id}/", fields)

    def has_comment(self, id: str, external_id: str) -> bool:
        return any(one["external_id"] == external_id for one in self._all(f"{self._path}/work-items/{id}/comments/"))

    def comment(self, id: str, external_id: str, html: str) -> object:
        body = {"comment_html": html, "external_source": SOURCE, "external_id": external_id}
        return self._wire.ask("POST", f"{self._path}/work-items/{id}/comments/", body, expect=(409,))
