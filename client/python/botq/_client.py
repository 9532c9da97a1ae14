"""The connection, and the calls that start from it."""

import os
import socket
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack, cast

from ._batch import Batch, Reservation
from ._item import Item, Locked
from ._native import Action, Added, Connection, NewItem, Receipt, Shift, span_text
from ._run import Run
from ._types import ItemOptions, RunAdvice, Span, loads, names
from ._worker import Worker
from .errors import PartlyRefused, Refused


def connect(
    url: str | None = None,
    *,
    token: str | None = None,
    ca: str | os.PathLike[str] | None = None,
    bot: str | None = None,
    connect_patience: Span | None = None,
    outage_patience: Span | None = None,
) -> "Client":
    """Connects and signs in.

    What is not given comes from `BOTQ_URL`, `BOTQ_TOKEN`, `BOTQ_CA` and `BOTQ_BOT`. With none of
    them set, it finds this user's broker on this machine, and its bots' token.
    """
    script = Path(sys.argv[0]).absolute()
    program = script.parent.name if script.stem == "__main__" else script.stem
    program = program if script.is_file() else "python"
    bot = bot or os.environ.get("BOTQ_BOT", "").strip() or f"{program}@{socket.gethostname()}"
    return Client(Connection(url, token, ca, bot, connect_patience, outage_patience))


class Client:
    """Made by `connect`. Threads may share it.

    It reconnects and resends by itself, and a resent call takes effect once.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, queue: str, data: object, **options: Unpack[ItemOptions]) -> Added:
        """Adds one item. `bytes` are stored as they are, and any other data as JSON."""
        return self._connection.add(queue, NewItem(data, **options))

    def add_many(
        self, queue: str, items: Iterable[object], *, partial: bool = False
    ) -> list[Added]:
        """Adds all of the items or none; with `partial`, the good ones.

        Each is a `NewItem`, or just its data.
        """
        return self._connection.add_many(queue, items, partial, None)

    def lock(
        self,
        queues: str | Sequence[str],
        *,
        max: int = 1,
        wait: Span | None = None,
        lease: Span | None = None,
        key: str | None = None,
        id: int | None = None,
        tags: str | None = None,
        steps: str | Sequence[str] = (),
        reserve: bool = False,
        run: Run | None = None,
    ) -> Locked:
        """Locks up to `max` items. Their leases are the caller's to extend.

        `tags` is a filter such as `"urgent; -region:*"`. The outcomes count for `run`. With
        `reserve`, an item uses no attempt and no work time until its `start`.
        """
        delivery = self._connection.lock(
            names(queues),
            max=max,
            wait=wait,
            lease=lease,
            key=key,
            id=id,
            tags=tags,
            steps=names(steps),
            reserve=reserve,
            run=None if run is None else run.id,
        )
        return Locked(delivery)

    def settle(self, actions: Iterable[tuple[Item | str, Action]]) -> list[Receipt]:
        """Acts on many locks in one call, each given as an item or its token.

        If any is refused, the others still take effect, and `PartlyRefused` is raised.
        """
        answers, refusals = self._connection.settle(list(actions))
        if refusals:
            first = next(answer for answer in answers if isinstance(answer, Refused))
            message = f"{refusals} of {len(answers)} actions were refused, the first with: {first}"
            error = PartlyRefused(message, first.code, refusals < len(answers))
            error.answers = answers
            raise error
        return cast("list[Receipt]", answers)

    def complete_many(self, items: Iterable[Item | str]) -> list[Receipt]:
        """Completes each as `ok`, with no result. See `settle`."""
        complete = Action.complete()
        return self.settle([(item, complete) for item in items])

    def worker(
        self,
        queues: str | Sequence[str],
        *,
        concurrency: int = 1,
        tags: str | None = None,
        steps: str | Sequence[str] = (),
        lease: Span | None = None,
        drain: bool = False,
        run: Run | bool = False,
    ) -> Worker:
        """A loop that locks items and renews their leases, of 60 s by default, while they run.

        With `drain` it ends once nothing is pending or awaits a retry. With `run=True` it records
        its work as a run of its own.
        """
        start = partial(
            Shift,
            self._connection,
            names(queues),
            concurrency=concurrency,
            tags=tags,
            steps=names(steps),
            lease=lease,
            drain=drain,
            as_run=run is True,
            run=run._handle if isinstance(run, Run) else None,
        )
        return Worker(start, concurrency)

    def open_batch(self, queue: str, name: str = "") -> Batch:
        return Batch(self._connection, queue, self.call("batch.open", queue=queue, name=name))

    def batch(self, queue: str, id: int) -> Batch:
        """One that was opened earlier."""
        return Batch(self._connection, queue, self.call("batch.show", queue=queue, batch=id))

    def reserve_batch(
        self, queue: str, id: int | None = None, *, lease: Span | None = None
    ) -> Reservation | None:
        """Takes a finished batch, by default the oldest, if there is one."""
        reply = self.call("batch.reserve", queue=queue, batch=id, lease=span_text(lease))
        if reply.get("batch") is None:
            return None
        return Reservation(self._connection, queue, reply["batch"], reply["token"])

    def ok_to_run(self, queue: str | None = None) -> RunAdvice:
        """Whether this bot may work now and, if a queue is named, would get an item from it."""
        reply = self.call("bot.ok_to_run", queue=queue)
        time = reply.get("not_before")
        return RunAdvice(reply["ok"], reply.get("reason"), time and datetime.fromisoformat(time))

    def start_run(self, queue: str | None = None) -> Run:
        """Takes up the run that an agent started this program for, or else starts a new one."""
        return Run(self._connection, self._connection.start_run(queue))

    def emit(
        self, name: str, details: Mapping[str, object] | None = None, *, queue: str | None = None
    ) -> None:
        """Writes a `custom` event, for rules and for those who see `queue`."""
        self.call("event.emit", name=name, queue=queue, details=dict(details or {}))

    def call(self, operation: str, /, **arguments: object) -> Any:
        """Performs any operation that the token may, such as `queue.show`, and gives its reply."""
        return loads(self._connection.call(operation, arguments))

    def close(self) -> None:
        """Ends all waits, and lets calls under way finish. Locks outlive the connection."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
