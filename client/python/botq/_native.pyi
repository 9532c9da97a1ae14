from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Literal, Self, final

from typing_extensions import disjoint_base

from ._types import EmptyReason, FollowUps, Priority, Span, State, When
from .errors import Refused

__all__ = [
    "Action",
    "Added",
    "Connection",
    "Delivery",
    "Held",
    "NewItem",
    "Receipt",
    "RunHandle",
    "Shift",
    "span_text",
]

@final
class NewItem:
    """An item to add. `bytes` are stored as they are, and any other data as JSON."""

    def __new__(
        cls,
        data: object,
        *,
        key: str | None = None,
        tags: Sequence[str] | None = None,
        headers: Mapping[str, str] | None = None,
        priority: Priority = "normal",
        defer: When | None = None,
        status: str | None = None,
        label: str | None = None,
        group: str | None = None,
        due: When | None = None,
        expires: When | None = None,
    ) -> Self: ...

@final
class Added:
    """What became of a new item. Only a `partial` add answers `conflict` or `refused`."""

    @property
    def outcome(self) -> Literal["added", "duplicate", "conflict", "refused"]: ...
    @property
    def id(self) -> int | None:
        """Of the item that holds the data, unless it was bad."""
    @property
    def error(self) -> Refused | None:
        """What is wrong with it, if it was bad."""

@final
class Action:
    """For `Client.settle`. Each is as the method of `Item` that has its name."""

    @staticmethod
    def complete(
        result: object = None,
        *,
        warning: bool = False,
        code: str | None = None,
        follow_ups: FollowUps = None,
    ) -> Action: ...
    @staticmethod
    def finish(
        result: object = None,
        *,
        warning: bool = False,
        code: str | None = None,
        follow_ups: FollowUps = None,
    ) -> Action: ...
    @staticmethod
    def fail(reason: str, *, business: bool = False, follow_ups: FollowUps = None) -> Action: ...
    @staticmethod
    def defer(until: When, *, follow_ups: FollowUps = None) -> Action: ...
    @staticmethod
    def release(*, follow_ups: FollowUps = None) -> Action: ...
    @staticmethod
    def ask_approval(reason: str, *, follow_ups: FollowUps = None) -> Action: ...
    @staticmethod
    def manual(reason: str, *, follow_ups: FollowUps = None) -> Action: ...
    @staticmethod
    def return_(
        until: When, *, reason: str | None = None, data: object = None, follow_ups: FollowUps = None
    ) -> Action: ...
    @staticmethod
    def start() -> Action: ...
    @staticmethod
    def report(name: str, value: str | None = None) -> Action: ...
    @staticmethod
    def signal(name: str, message: str | None = None) -> Action: ...
    @staticmethod
    def attach(data: bytes, name: str) -> Action: ...
    @staticmethod
    def extend(lease: Span | None = None) -> Action: ...
    @staticmethod
    def update(
        *,
        status: str | None = None,
        data: object = None,
        tags: Sequence[str] | None = None,
        priority: Priority | None = None,
    ) -> Action: ...

@final
class Receipt:
    """Where an action left the item."""

    @property
    def state(self) -> State: ...
    @property
    def until(self) -> datetime | None:
        """When a deferred item returns, or the lease of a locked one ends."""

@final
class Delivery:
    @property
    def reason(self) -> EmptyReason | None: ...
    @property
    def next_due(self) -> datetime | None: ...
    def __len__(self) -> int: ...

@disjoint_base
class Held:
    def __new__(cls, delivery: Delivery) -> Self: ...
    @property
    def queue(self) -> str: ...
    @property
    def id(self) -> int: ...
    @property
    def token(self) -> str:
        """Good for this one lock, on any connection."""
    @property
    def data(self) -> bytes:
        """Byte for byte as it was added."""
    @property
    def key(self) -> str | None: ...
    @property
    def tags(self) -> list[str]: ...
    @property
    def headers(self) -> dict[str, str]: ...
    @property
    def priority(self) -> Priority: ...
    @property
    def attempt(self) -> int:
        """Counts from 1."""
    @property
    def status(self) -> str | None: ...
    @property
    def lease_ends(self) -> datetime: ...
    @property
    def step(self) -> str | None:
        """The step to be done, in a queue that has steps."""
    @property
    def reserved(self) -> bool:
        """Whether it was locked as a reservation, which waits for `start`."""
    @property
    def reports(self) -> dict[str, str | None]: ...
    @property
    def group(self) -> str | None: ...
    @property
    def due(self) -> datetime | None: ...
    @property
    def parent(self) -> int | None:
        """The id of the item that it follows up, succeeds or reprocesses, in that item's queue."""
    @property
    def _earlier(
        self,
    ) -> list[tuple[str, str, Literal["ok", "warning"], bytes | None, str | None]]: ...
    @property
    def _approval(self) -> tuple[str, datetime, str | None] | None: ...
    @property
    def lost(self) -> bool:
        """Whether the worker has found that the lock has ended. Always false outside a worker."""
    @property
    def _last_failure(self) -> tuple[Literal["system", "business"], str] | None: ...
    @property
    def _connection(self) -> Connection: ...
    @property
    def _run(self) -> RunHandle | None: ...

@final
class Connection:
    def __new__(
        cls,
        url: str | None,
        token: str | None,
        ca: str | PathLike[str] | None,
        bot: str,
        connect_patience: Span | None,
        outage_patience: Span | None,
    ) -> Self: ...
    def add(self, queue: str, item: NewItem) -> Added: ...
    def add_many(
        self, queue: str, items: Iterable[object], partial: bool, batch: int | None
    ) -> list[Added]: ...
    def lock(
        self,
        queues: Sequence[str],
        *,
        max: int,
        wait: Span | None,
        lease: Span | None,
        key: str | None,
        id: int | None,
        tags: str | None,
        run: int | None,
        steps: Sequence[str],
        reserve: bool,
    ) -> Delivery: ...
    def settle(
        self, actions: Sequence[tuple[Held | str, Action]]
    ) -> tuple[list[Receipt | Refused], int]: ...
    def call(self, name: str, arguments: object) -> str: ...
    def export_batch(self, arguments: object, path: PathLike[str]) -> int: ...
    def start_run(self, queue: str | None) -> RunHandle: ...
    def close(self) -> None: ...

@final
class RunHandle:
    @property
    def id(self) -> int: ...
    @property
    def stop_requested(self) -> bool: ...
    def log(self, level: str, lines: Sequence[str]) -> None: ...
    def attach_bytes(self, name: str, data: bytes) -> None: ...
    def attach_file(self, name: str, path: str | PathLike[str]) -> None: ...

@final
class Shift:
    def __new__(
        cls,
        connection: Connection,
        queues: Sequence[str],
        *,
        concurrency: int,
        tags: str | None,
        steps: Sequence[str],
        lease: Span | None,
        drain: bool,
        as_run: bool,
        run: RunHandle | None,
    ) -> Self: ...
    def next(self) -> Delivery | None: ...
    def finish(self, item: Held, verdict: Action) -> None: ...
    def stop(self) -> None: ...
    def abandon(self) -> None: ...
    def join(self) -> str: ...

def span_text(span: Span | None) -> str | None: ...
