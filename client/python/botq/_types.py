"""The names and plain values that calls take and give."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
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


class ItemOptions(TypedDict, total=False):
    """The keywords of `NewItem`."""

    key: str | None
    tags: Sequence[str] | None
    headers: Mapping[str, str] | None
    priority: Priority
    defer: When | None
    status: str | None
    label: str | None


class Failure(NamedTuple):
    kind: Literal["system", "business"]
    reason: str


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
