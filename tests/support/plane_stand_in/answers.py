"""Plane's refusals, and the form of its lists."""

import math

CRASH = {"error": "Something went wrong please try again later"}
ABSENT = {"error": "The requested resource does not exist."}
NO_ROUTE = {"error": "Page not found."}
NO_TOKEN = {"detail": "Authentication credentials were not provided."}
BAD_TOKEN = {"detail": "Given API token is not valid"}
FORBIDDEN = {"detail": "You do not have permission to perform this action."}
THROTTLED = {"error_code": 5900, "error_message": "RATE_LIMIT_EXCEEDED"}
TOO_LARGE = {
    "error": "REQUEST_BODY_TOO_LARGE",
    "detail": "The size of the request body exceeds the maximum allowed size.",
}
LARGEST_PAGE = 1000


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


def found(row):
    if row is None:
        raise Refusal(404, ABSENT)
    return row


def page(rows, query, cap):
    """The page that `query` asks for. It is found by offset, and the size in a cursor counts for nothing."""
    try:
        size = int(query.get("per_page", LARGEST_PAGE))
    except ValueError:
        raise Refusal(400, {"detail": "Invalid per_page parameter."}) from None
    if size > LARGEST_PAGE:
        raise Refusal(400, {"detail": f"Invalid per_page value. Cannot exceed {LARGEST_PAGE}."})
    try:
        _, number, _ = map(int, query.get("cursor", "0:0:0").split(":"))
    except ValueError:
        raise Refusal(400, {"detail": "Invalid cursor parameter."}) from None
    if number < 0:
        raise Refusal(400, {"detail": "Error in parsing"})
    if size < 1:
        raise Refusal(500, CRASH)
    size = min(size, cap)
    results = rows[number * size : (number + 1) * size]
    return {
        "grouped_by": None,
        "sub_grouped_by": None,
        "total_count": len(rows),
        "next_cursor": f"{size}:{number + 1}:0",
        "prev_cursor": f"{size}:{number - 1}:1",
        "next_page_results": (number + 1) * size < len(rows),
        "prev_page_results": number > 0,
        "count": len(results),
        "total_pages": math.ceil(len(rows) / size),
        "total_results": len(rows),
        "extra_stats": None,
        "results": results,
    }
