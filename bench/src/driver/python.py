"""One connection of botq-bench's `python` system: makes the calls that come on standard input.

A message, either way, is a line of JSON followed by the bodies whose lengths it gives.
"""

import json
import sys

import botq

source, sink = sys.stdin.buffer, sys.stdout.buffer


def answer(ids: list[int], bodies: list[bytes]) -> None:
    head = json.dumps([ids, list(map(len, bodies))])
    sink.write(b"".join([head.encode(), b"\n", *bodies]))
    sink.flush()


with botq.connect(outage_patience="30s") as client:
    held: dict[int, botq.Item] = {}
    answer([], [])
    for line in source:
        match json.loads(line):
            case ["add", queue, lengths]:
                added = client.add_many(queue, list(map(source.read, lengths)))
                answer([new.id or 0 for new in added if new.outcome == "added"], [])
            case ["lock", queue, most, wait]:
                items = client.lock(queue, max=most, wait=wait)
                ids = [item.id for item in items]
                held.update(zip(ids, items, strict=True))
                answer(ids, [item.data for item in items])
            case ["complete", ids]:
                client.complete_many(map(held.pop, ids))
                answer([], [])
            case other:
                sys.exit(f"no such call: {other}")
