"""Client for the botq work-queue broker. Start with `connect`."""

from ._batch import Batch, Reservation
from ._client import Client, connect
from ._item import Item, Locked
from ._native import Action, Added, NewItem, Receipt
from ._run import Run
from ._types import (
    Approval,
    EarlierStep,
    EmptyReason,
    Failure,
    FollowUps,
    Priority,
    RunAdvice,
    Span,
    State,
    When,
)
from ._worker import Handler, Summary, Worker
from .errors import (
    BusinessError,
    ConfigError,
    Error,
    Halted,
    LockLost,
    PartlyRefused,
    Refused,
    Unanswered,
    Unreachable,
)

__all__ = [
    "Action",
    "Added",
    "Approval",
    "Batch",
    "BusinessError",
    "Client",
    "ConfigError",
    "EarlierStep",
    "EmptyReason",
    "Error",
    "Failure",
    "FollowUps",
    "Halted",
    "Handler",
    "Item",
    "LockLost",
    "Locked",
    "NewItem",
    "PartlyRefused",
    "Priority",
    "Receipt",
    "Refused",
    "Reservation",
    "Run",
    "RunAdvice",
    "Span",
    "State",
    "Summary",
    "Unanswered",
    "Unreachable",
    "When",
    "Worker",
    "connect",
]
