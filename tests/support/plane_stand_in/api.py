"""The routes of `/api/v1`, and what each does."""

import re
from urllib.parse import urlencode

from tests.support.plane_stand_in import validation
from tests.support.plane_stand_in.answers import CRASH, FORBIDDEN, NO_ROUTE, Refusal, found, page
from tests.support.plane_stand_in.records import NO_PAIR, now

UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
WORKSPACE = "/api/v1/workspaces/(?P<slug>[^/]+)"
PROJECT = f"{WORKSPACE}/projects/(?P<project>{UUID})"
ITEMS = f"{PROJECT}/(?:work-items|issues)"
ROUTES = {
    "/api/v1/users/me/": {"GET": "me"},
    f"{WORKSPACE}/projects/": {"GET": "projects"},
    f"{WORKSPACE}/(?:work-items|issues)/(?P<prefix>[^/]+)-(?P<number>[^/]+)/": {"GET": "item_by_key"},
    f"{PROJECT}/archive/": {"POST": "archive_project", "DELETE": "restore_project"},
    f"{PROJECT}/states/": {"GET": "states"},
    f"{PROJECT}/labels/": {"GET": "labels", "POST": "create_label"},
    f"{PROJECT}/labels/(?P<label>{UUID})/": {"DELETE": "delete_label"},
    f"{ITEMS}/": {"GET": "items", "POST": "create_item"},
    f"{ITEMS}/(?P<item>{UUID})/": {"GET": "item", "PATCH": "change_item", "DELETE": "delete_item"},
    f"{ITEMS}/(?P<item>{UUID})/comments/": {"GET": "comments", "POST": "create_comment"},
}


def route(path, query):
    """The methods at `path`, and the names in it."""
    for pattern, methods in ROUTES.items():
        if match := re.fullmatch(pattern, path):
            return methods, match.groupdict()
        if re.fullmatch(pattern, f"{path}/"):
            raise Refusal(301, None, {"Location": f"{path}/?{urlencode(query)}".removesuffix("?")})
    raise Refusal(404, NO_ROUTE)


def with_pair(table, fields):
    """The rows that have the external pair in `fields`, newest first. Half a pair matches none."""
    if not all(fields.get(half) for half in NO_PAIR):
        return []
    return [row for row in reversed(table.values()) if all(row[half] == fields[half] for half in NO_PAIR)]


def conflict(subject, row):
    error = f"{subject} with the same external id and external source already exists"
    return Refusal(409, {"error": error, "id": row["id"]})


class Call:
    """One request by a known user, who is refused at once what is not theirs. Each route gives a status and a body."""

    def __init__(self, workspace, request, names, max_page, pause):
        self.workspace, self.names, self.max_page, self.pause = workspace, names, max_page, pause
        self.user, self.query, self.body = workspace.users[request.token], request.query, request.body or {}
        joined = [project for project in workspace.projects if self.user["id"] in project.members]
        named = {names.get("project"), names.get("prefix")} - {None}
        self.project = next((project for project in joined if named & {project.id, project.identifier}), None)
        # Any member of the workspace may list labels, and is shown none of a project that is not theirs.
        lists_labels = request.method == "GET" and request.path.endswith("/labels/")
        if names.get("slug", workspace.slug) != workspace.slug or (named and not self.project and not lists_labels):
            raise Refusal(403, FORBIDDEN)

    def shown(self, row):
        row, expand = dict(row), self.query.get("expand", "").split(",")
        if "state" in expand and "state" in row:
            row["state"] = {name: self.project.states[row["state"]][name] for name in ("id", "name", "color", "group")}
        if "labels" in expand and "labels" in row:
            row["labels"] = [label for label in reversed(self.project.labels.values()) if label["id"] in row["labels"]]
        for field in {"created_by", "updated_by"}.intersection(expand, row):
            row[field] = next((user for user in self.workspace.users.values() if user["id"] == row[field]), {})
        wanted = self.query.get("fields")
        return {name: value for name, value in row.items() if not wanted or name in wanted.split(",")}

    def paged(self, rows):
        hidden = self.project and self.project.archived_at
        listing = page([] if hidden else list(rows), self.query, self.max_page)
        return 200, listing | {"results": [self.shown(row) for row in listing["results"]]}

    def stored_item(self):
        """It may be archived."""
        return found(self.project.items.get(self.names["item"]))

    def me(self):
        return 200, self.user

    def projects(self):
        return self.paged(project.row(self.user["id"]) for project in self.workspace.projects)

    def archive_project(self):
        self.project.archived_at = now()
        return 204, None

    def restore_project(self):
        self.project.archived_at = None
        return 204, None

    def states(self):
        return self.paged(self.project.states.values())

    def labels(self):
        return self.paged(reversed(self.project.labels.values()) if self.project else [])

    def create_label(self):
        fields = validation.label(self.body)
        if twins := with_pair(self.project.labels, self.body):
            raise conflict("Label", twins[0])
        for label in self.project.labels.values():
            if label["name"] == self.body["name"]:
                error = "Label with the same name already exists in the project"
                raise Refusal(409, {"error": error, "id": label["id"]})
            if label["name"] == fields["name"]:
                raise Refusal(500, CRASH)
        return 201, self.project.add_label(self.user["id"], fields)

    def delete_label(self):
        gone = found(self.project.labels.pop(self.names["label"], None))
        for item in self.project.items.values():
            item["labels"] = [label for label in item["labels"] if label != gone["id"]]
        return 204, None

    def items(self):
        if all(self.query.get(half) for half in NO_PAIR):
            twins = with_pair(self.project.items, self.query)
            if len(twins) > 1:
                raise Refusal(500, CRASH)
            return 200, self.shown(found(next(iter(twins), None)))
        order = self.query.get("order_by", "-created_at")
        field = order.removeprefix("-")
        if field not in ("created_at", "updated_at", "sequence_id", "sort_order", "name", "id"):
            raise Refusal(500, CRASH)
        return self.paged(sorted(self.project.listed(), key=lambda item: item[field], reverse=order != field))

    def item(self):
        item = self.stored_item()
        return 200, self.shown(found(item if self.project.shows(item) else None))

    def item_by_key(self):
        if not self.names["number"].isdecimal():
            raise Refusal(500, CRASH)
        return 200, self.shown(found(self.project.numbered(int(self.names["number"]))))

    def create_item(self):
        fields = validation.item(self.body, self.project, required=["name"])
        if twins := with_pair(self.project.items, self.body):
            raise conflict("Issue", twins[0])
        self.pause()
        item = self.project.add_item(self.user["id"], fields)
        return self.touched_after(201, item)

    def change_item(self):
        item = self.stored_item()
        fields = validation.item(self.body, self.project)
        pair = {"external_source": item["external_source"]} | self.body
        if pair.get("external_id") != item["external_id"] and with_pair(self.project.items, pair):
            raise conflict("Issue", item)
        self.project.change(item, self.user["id"], fields)
        return self.touched_after(200, item)

    def touched_after(self, status, item):
        """A background task of Plane's moves `updated_at` again after the answer to a write."""
        answer = dict(item)
        item["updated_at"] = now()
        return status, answer

    def delete_item(self):
        item = self.stored_item()
        if self.user["id"] not in (item["created_by"], self.project.owner):
            raise Refusal(403, {"error": "Only admin or creator can delete the work item"})
        self.project.delete(item)
        return 204, None

    def comments(self):
        return self.paged(
            row | {"is_member": True, "updated_by": None} for row in self.project.comments_on(self.names["item"])
        )

    def create_comment(self):
        if twins := with_pair(self.project.comments, self.body):
            raise conflict("Work item comment", twins[0])
        fields = validation.comment(self.body)
        self.pause()
        item = self.project.items.get(self.names["item"]) or self.project.deleted.get(self.names["item"])
        if not item:
            raise Refusal(400, {"error": "The payload is not valid"})
        return 201, self.project.add_comment(item, self.user["id"], fields)
