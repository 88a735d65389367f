"""Someone who works in Plane. They use only its HTTP API, so a test runs on the stand-in and on a real one alike."""

import time
from functools import cached_property

import httpx2


class Person:
    def __init__(self, url, token, workspace, project):
        self.project = project
        base = f"{url.rstrip('/')}/api/v1/workspaces/{workspace}/"
        # Loading the certificates takes longer than most tests.
        verify = url.startswith("https:")
        self.http = httpx2.Client(base_url=base, headers={"X-API-Key": token}, timeout=30, verify=verify)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def request(self, method, path, body=None, **query):
        """The answer, whatever its status, once the rate limit allows one. `path` starts at the workspace."""
        while (answer := self.http.request(method, path, json=body, params=query)).status_code == 429:
            time.sleep(int(answer.headers["Retry-After"]))
        return answer

    def call(self, method, path, body=None, **query):
        answer = self.request(method, path, body, **query)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def listing(self, path, **query):
        page = self.call("GET", path, **query)
        rows = page["results"]
        while page["next_page_results"]:
            page = self.call("GET", path, cursor=page["next_cursor"], **query)
            rows += page["results"]
        return rows

    @cached_property
    def root(self):
        """The project's path."""
        [project] = [row for row in self.listing("projects/") if row["identifier"] == self.project]
        return f"projects/{project['id']}"

    def states(self):
        return self.listing(f"{self.root}/states/")

    def labels(self):
        return {label["id"]: label["name"] for label in self.listing(f"{self.root}/labels/")}

    def items(self):
        """Oldest first."""
        return [
            self._named(item)
            for item in self.listing(f"{self.root}/work-items/", order_by="sequence_id", expand="state")
        ]

    def item(self, key):
        answer = self.request("GET", f"work-items/{key}/", expand="state")
        return None if answer.status_code == 404 else self._named(answer.raise_for_status().json())

    def create(self, name, **fields):
        return self.item(self._key(self.call("POST", f"{self.root}/work-items/", {"name": name, **fields})))

    def move(self, key, group):
        """To the first state of that group."""
        state = next(state["id"] for state in self.states() if state["group"] == group)
        self.call("PATCH", self._path(key), {"state": state})

    def delete(self, key):
        self.call("DELETE", self._path(key))

    def comments(self, key):
        """Oldest first."""
        return self.listing(f"{self._path(key)}comments/")[::-1]

    def _path(self, key):
        return f"{self.root}/work-items/{self.call('GET', f'work-items/{key}/')['id']}/"

    def _key(self, item):
        return f"{self.project}-{item['sequence_id']}"

    def _named(self, item):
        return item | {"key": self._key(item), "state": item["state"]["id"], "group": item["state"]["group"]}
