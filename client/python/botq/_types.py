"""The names and plain values that calls take and give."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

Span: TypeAlias = str | timedelta
"""Such as `"30s"`."""
When: TypeAlias = str | timedelta | datetime
"""A span from now, or a time with its zone."""

Priority: TypeAlias = Literal["highest", "higher", "high", "normal", "low", "lower", "lowest"]
State: TypeAlias = Literal[
    "pending", "deferred", "locked", "review", "completed", "failed", "dropped", "cancelled"
]
EmptyReason: TypeAlias = Literal[
    "empty", "deferred", "no_match", "paused", "stopped", "limited", "disabled"
]
FollowUps: TypeAlias = Sequence[tuple[str, object]] | None
"""Child items that an outcome adds, exactly once. Each is a queue, and a `NewItem` or its data."""


class ItemOptions(TypedDict, total=False):
    """The keywords of `NewItem`."""

    key: str | None
    tags: Sequence[str] | None
    headers: Mapping[str, str] | None
    priority: Priority
    defer: When | None
    status: str | None
    label: str | None
    group: str | None
    due: When | None
    expires: When | None


class Failure(NamedTuple):
    kind: Literal["system", "business"]
    reason: str


class EarlierStep(NamedTuple):
    step: str
    by: str
    """The bot that did it, or the person who passed it."""
    kind: Literal["ok", "warning"]
    result: bytes | None
    code: str | None

    def json(self) -> Any:
        """The result, read as `Item.json` reads data. `None` if there is none."""
        return None if self.result is None else loads(self.result)


class Approval(NamedTuple):
    by: str
    at: datetime
    step: str | None
    """The step that asked for it."""


@dataclass(frozen=True)
class RunAdvice:
    """True if starting is worth it."""

    ok: bool
    reason: str | None
    not_before: datetime | None
    """When the bot's next shift starts, or the queue's next item falls due."""

    def __bool__(self) -> bool:
        return self.ok


def loads(text: str | bytes) -> Any:
    """Reads JSON without losing a digit."""
    return json.loads(text, parse_float=Decimal)


def names(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def file_name(file: str | os.PathLike[str] | bytes, given: str | None) -> str:
    if given:
        return given
    if isinstance(file, bytes):
        raise TypeError("give the bytes a name")
    return Path(file).name
