"""The checks on what a client writes. Each gives the fields to store, and leaves out those that Plane ignores."""

import re
import uuid

from tests.support.plane_stand_in.answers import Refusal
from tests.support.plane_stand_in.markup import sanitised

PRIORITIES = ("urgent", "high", "medium", "low", "none")


class Invalid(Exception):
    pass


def text(longest=None, blank=True, null=False):
    def check(value):
        if value is None:
            if null:
                return None
            raise Invalid(["This field may not be null."])
        if isinstance(value, bool | list | dict):
            raise Invalid(["Not a valid string."])
        value = str(value).strip()
        if not value and not blank:
            raise Invalid(["This field may not be blank."])
        if longest and len(value) > longest:
            raise Invalid([f"Ensure this field has no more than {longest} characters."])
        if "\0" in value:
            raise Invalid(["Null characters are not allowed."])
        if lone := re.search("[\ud800-\udfff]", value):
            raise Invalid([f"Surrogate characters are not allowed: U+{ord(lone[0]):X}."])
        return value

    return check


def one_of(ids):
    def check(value):
        if value is None or value in list(ids):
            return value
        try:
            uuid.UUID(str(value))
        except ValueError:
            raise Invalid([f"“{value}” is not a valid UUID."]) from None
        raise Invalid([f'Invalid pk "{value}" - object does not exist.'])

    return check


def some_of(ids):
    def check(values):
        if not isinstance(values, list):
            raise Invalid([f'Expected a list of items but got type "{type(values).__name__}".'])
        places = {str(place): value for place, value in enumerate(values)}
        return list(dict.fromkeys(_each(places, dict.fromkeys(places, one_of(ids))).values()))

    return check


def priority(value):
    if value not in PRIORITIES:
        raise Invalid([f'"{value}" is not a valid choice.'])
    return value


NAME = {"name": text(255, blank=False)}
PAIR = dict.fromkeys(("external_source", "external_id"), text(255, null=True))


def _each(body, checks, required=()):
    fields, errors = {}, {name: ["This field is required."] for name in required if name not in body}
    for name in checks.keys() & body.keys():
        try:
            fields[name] = checks[name](body[name])
        except Invalid as invalid:
            errors[name] = invalid.args[0]
    if errors:
        raise Invalid(errors)
    return fields


def _fields(body, checks, required=()):
    try:
        return _each(body, checks, required)
    except Invalid as invalid:
        raise Refusal(400, invalid.args[0]) from None


def label(body):
    return _fields(body, NAME | PAIR | {"color": text(255), "description": text()}, ["name"])


def comment(body):
    return _fields(body, PAIR | {"comment_html": text()})


def item(body, project, required=()):
    siblings = project.workspace.projects
    checks = {
        "description_html": text(),
        "priority": priority,
        "state": one_of([state for sibling in siblings for state in sibling.states]),
        "labels": some_of([label for sibling in siblings for label in sibling.labels]),
        "parent": one_of(project.items),
    }
    fields = _fields(body, NAME | PAIR | checks, required)
    if "description_html" in fields:
        fields["description_html"] = sanitised(fields["description_html"])
        if fields["description_html"] is None:
            raise Refusal(400, {"non_field_errors": ["Invalid HTML passed"]})
    if fields.get("state") and fields["state"] not in project.states:
        raise Refusal(400, {"non_field_errors": ["State is not valid please pass a valid state_id"]})
    if "labels" in fields:
        fields["labels"] = [label for label in fields["labels"] if label in project.labels]
    return fields
