"""What Plane stores, in the shape in which it answers."""

import itertools
import uuid
from datetime import UTC, datetime

STATES = [
    ("Backlog", "backlog", "#60646C"),
    ("Todo", "unstarted", "#60646C"),
    ("In Progress", "started", "#F59E0B"),
    ("Done", "completed", "#46A758"),
    ("Cancelled", "cancelled", "#9AA4BC"),
]
NO_PAIR = {"external_source": None, "external_id": None}


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def new_id():
    return str(uuid.uuid4())


class Workspace:
    def __init__(self, slug):
        self.id, self.slug = new_id(), slug
        self.users, self.projects = {}, []

    def add_user(self, name):
        """The new user's token."""
        token = f"plane_api_{uuid.uuid4().hex}"
        self.users[token] = {
            "id": new_id(),
            "first_name": name,
            "last_name": "",
            "email": f"{name}@example.test",
            "avatar": "",
            "avatar_url": None,
            "display_name": name,
        }
        return token

    def add_project(self, identifier, owner):
        """Everyone who is in the workspace by now is a member."""
        self.projects.append(Project(self, identifier, owner))
        return self.projects[-1]


class Project:
    def __init__(self, workspace, identifier, owner):
        self.id, self.workspace, self.identifier, self.owner = new_id(), workspace, identifier, owner
        self.members = {user["id"] for user in workspace.users.values()}
        self.states, self.labels, self.items, self.deleted, self.comments = {}, {}, {}, {}, {}
        self.archived_at, self._numbers = None, itertools.count(1)
        for state in STATES:
            self.add_state(*state)

    def row(self, reader):
        names = {"id": self.id, "name": self.identifier.title(), "identifier": self.identifier}
        return names | {"archived_at": self.archived_at, "is_member": reader in self.members}

    def _add(self, table, author, fields):
        row = {"id": new_id(), "created_at": now(), "updated_at": now(), "deleted_at": None, **NO_PAIR}
        row |= {"created_by": author, "updated_by": None, "project": self.id, "workspace": self.workspace.id}
        table[row["id"]] = row | fields
        return table[row["id"]]

    def add_state(self, name, group, color="#60646C"):
        fields = {"name": name, "description": "", "color": color, "slug": "", "group": group, "is_triage": False}
        place = {"sequence": 15000.0 + 10000 * len(self.states), "default": not self.states}
        return self._add(self.states, self.owner, fields | place)

    def add_label(self, author, fields):
        blank = {"description": "", "color": "", "sort_order": 65535.0 + 10000 * len(self.labels), "parent": None}
        return self._add(self.labels, author, blank | fields)

    def add_item(self, author, fields):
        number = next(self._numbers)
        unset = ("type_id", "type", "point", "estimate_point", "description_binary", "parent", "state")
        blank = dict.fromkeys((*unset, "start_date", "target_date", "completed_at", "archived_at"))
        blank |= {"description_html": "<p></p>", "priority": "none", "is_draft": False, "assignees": [], "labels": []}
        place = {"sequence_id": number, "sort_order": 55535.0 + 10000 * number}
        item = self._add(self.items, author, blank | place)
        self.change(item, None, fields)
        return item

    def change(self, item, author, fields):
        item |= fields | {"updated_at": now(), "updated_by": author}
        item["state"] = item["state"] or next(iter(self.states))
        item["completed_at"] = now() if self.states[item["state"]]["group"] == "completed" else None

    def add_comment(self, item, author, fields):
        item["updated_at"] = now()
        blank = {"comment_html": "<p></p>", "attachments": [], "access": "INTERNAL", "edited_at": None, "parent": None}
        links = {"description": new_id(), "issue": item["id"], "actor": author, "updated_by": author}
        return self._add(self.comments, author, blank | links | fields)

    def comments_on(self, item_id):
        return [comment for comment in reversed(self.comments.values()) if comment["issue"] == item_id]

    def delete(self, item):
        """Its comments and its sub-items go with it."""
        self.deleted[item["id"]] = self.items.pop(item["id"])
        for comment in self.comments_on(item["id"]):
            del self.comments[comment["id"]]
        for child in [other for other in self.items.values() if other["parent"] == item["id"]]:
            self.delete(child)

    def shows(self, item):
        return not (self.archived_at or item["archived_at"])

    def listed(self):
        return [item for item in self.items.values() if self.shows(item)]

    def numbered(self, number):
        return next((item for item in self.listed() if item["sequence_id"] == number), None)
