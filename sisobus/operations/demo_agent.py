"""The demo's agents: a small scripted program, with no model behind it.

It reads mail from its terminal as any `command` agent does. It answers a brief with a report, and acks
everything but the text "hold this", so that the demo has unread mail to carry through the crash.
"""

import re
import sys

from sisobus import Client


def main() -> None:
    bus, text = Client(), list[str]()
    id = kind = sender = ""
    print("A scripted program, not a model. Waiting for mail.", flush=True)
    for line in sys.stdin:
        if header := re.match(r"\[sisobus (\S+) (\w+) from ([^],]+)", line):
            (id, kind, sender), text = header.groups(), []
        elif line.startswith(f"[sisobus end {id}]"):
            print(f"read {id}: {kind} from {sender}: {' '.join(text)}", flush=True)
            if text != ["hold this"]:
                bus.ack(id)
            if kind == "brief":
                bus.report("The login page is live.", key=f"done-{id}")
        else:
            text.append(line.strip())


if __name__ == "__main__":
    main()
