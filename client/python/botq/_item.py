"""Locked items."""

from collections.abc import Sequence
from typing import Any

from ._native import Action, Delivery, Held, Receipt
from ._run import Run
from ._types import Failure, Priority, Span, When, loads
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

    def complete(
        self, result: object = None, *, warning: bool = False, code: str | None = None
    ) -> Receipt:
        """Marks it as done. The result is encoded as data is."""
        return self._act(Action.complete(result, warning=warning, code=code))

    def fail(self, reason: str, *, business: bool = False) -> Receipt:
        """Fails it. The receipt says whether and when it returns; a business failure never does."""
        return self._act(Action.fail(reason, business=business))

    def defer(self, until: When) -> Receipt:
        """Puts it off, without using an attempt."""
        return self._act(Action.defer(until))

    def release(self) -> Receipt:
        """Gives it back, to its old place, without using an attempt."""
        return self._act(Action.release())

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
