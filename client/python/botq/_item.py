"""Locked items."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._native import Action, Delivery, Held, Receipt
from ._run import Run
from ._types import (
    Approval,
    EarlierStep,
    Failure,
    FollowUps,
    Priority,
    Span,
    When,
    file_name,
    loads,
)
from .errors import BusinessError, Refused


class Item(Held):
    """An item under a lock. Its fields are as they were when it was locked."""

    __slots__ = ()

    def json(self) -> Any:
        """The data as JSON, with a `Decimal` for each number that has a point or an exponent.

        Data that is not JSON raises `BusinessError`, since no retry would help.
        """
        try:
            return loads(self.data)
        except ValueError as error:
            raise BusinessError(f"the item's data is not JSON: {error}") from error

    @property
    def last_failure(self) -> Failure | None:
        failure = self._last_failure
        return None if failure is None else Failure(*failure)

    @property
    def run(self) -> Run | None:
        """The run of the worker that has locked it."""
        handle = self._run
        return None if handle is None else Run(self._connection, handle)

    @property
    def earlier(self) -> dict[str, EarlierStep]:
        """The steps before this one by name, in order."""
        return {fields[0]: EarlierStep(*fields) for fields in self._earlier}

    @property
    def approval(self) -> Approval | None:
        """It lasts through later steps, until the data is changed or the item starts over."""
        approval = self._approval
        return None if approval is None else Approval(*approval)

    def start(self) -> Receipt:
        """Begins the attempt of a reserved item, with a new lease."""
        return self._act(Action.start())

    def complete(
        self,
        result: object = None,
        *,
        warning: bool = False,
        code: str | None = None,
        follow_ups: FollowUps = None,
    ) -> Receipt:
        """Marks it, or its step, as done. The result is encoded as data is."""
        return self._act(Action.complete(result, warning=warning, code=code, follow_ups=follow_ups))

    def finish(
        self,
        result: object = None,
        *,
        warning: bool = False,
        code: str | None = None,
        follow_ups: FollowUps = None,
    ) -> Receipt:
        """Completes it, and skips its further steps."""
        return self._act(Action.finish(result, warning=warning, code=code, follow_ups=follow_ups))

    def fail(self, reason: str, *, business: bool = False, follow_ups: FollowUps = None) -> Receipt:
        """Fails it. The receipt says whether and when it returns; a business failure never does."""
        return self._act(Action.fail(reason, business=business, follow_ups=follow_ups))

    def defer(self, until: When, *, follow_ups: FollowUps = None) -> Receipt:
        """Puts it off, without using an attempt."""
        return self._act(Action.defer(until, follow_ups=follow_ups))

    def release(self, *, follow_ups: FollowUps = None) -> Receipt:
        """Gives it back, to its old place, without using an attempt."""
        return self._act(Action.release(follow_ups=follow_ups))

    def ask_approval(self, reason: str, *, follow_ups: FollowUps = None) -> Receipt:
        """Sends it to review. Approved, it is pending at the same step, and has an `approval`."""
        return self._act(Action.ask_approval(reason, follow_ups=follow_ups))

    def manual(self, reason: str, *, follow_ups: FollowUps = None) -> Receipt:
        """Hands it to a person."""
        return self._act(Action.manual(reason, follow_ups=follow_ups))

    def return_(
        self,
        until: When,
        *,
        reason: str | None = None,
        data: object = None,
        follow_ups: FollowUps = None,
    ) -> Receipt:
        """Cancels it as returned, and adds a deferred copy with fresh attempts."""
        return self._act(Action.return_(until, reason=reason, data=data, follow_ups=follow_ups))

    def report(self, name: str, value: str | None = None) -> Receipt:
        """Attaches a report, in place of any of this name. Statistics count them by name."""
        return self._act(Action.report(name, value))

    def signal(self, name: str, message: str | None = None) -> Receipt:
        """Raises the event `item_signal`, for operators."""
        return self._act(Action.signal(name, message))

    def attach(self, file: str | os.PathLike[str] | bytes, name: str | None = None) -> Receipt:
        """Attaches a file to this attempt, given by its path or its bytes."""
        data = file if isinstance(file, bytes) else Path(file).read_bytes()
        return self._act(Action.attach(data, file_name(file, name)))

    def extend(self, lease: Span | None = None) -> Receipt:
        """Starts a new lease from now, by default as long as the last."""
        return self._act(Action.extend(lease))

    def update(
        self,
        *,
        status: str | None = None,
        data: object = None,
        tags: Sequence[str] | None = None,
        priority: Priority | None = None,
    ) -> Receipt:
        """Changes the stored item and keeps the lock. A later attempt finds the `status`."""
        return self._act(Action.update(status=status, data=data, tags=tags, priority=priority))

    def _act(self, action: Action) -> Receipt:
        (answer,), _ = self._connection.settle([(self, action)])
        if isinstance(answer, Refused):
            raise answer
        return answer

    def __repr__(self) -> str:
        return f"<Item {self.id} of {self.queue!r}, key {self.key!r}, attempt {self.attempt}>"


class Locked(list[Item]):
    """The items of one lock, all from the same queue."""

    def __init__(self, delivery: Delivery) -> None:
        super().__init__(map(Item, [delivery] * len(delivery)))
        self.reason = delivery.reason
        """Why there are none."""
        self.next_due = delivery.next_due
        """When the next deferred item falls due, if there are none."""
