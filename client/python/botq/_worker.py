"""Runs a handler on Python's threads for the Rust client's worker, which does all the rest."""

import inspect
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from typing import TypeAlias

from ._item import Item
from ._native import Action, Shift
from ._reason import reason_for
from ._types import loads
from .errors import BusinessError, Error

Handler: TypeAlias = Callable[[Item], object]

_log = logging.getLogger("botq")
_MUST_WORK = (
    "a handler must have done its work when it returns, so it cannot be async or a generator; "
    "for async code, give `lambda item: asyncio.run(handle(item))`"
)


@dataclass(frozen=True)
class Summary:
    """What a worker did, counted by the broker's answers."""

    completed: int = 0
    retried: int = 0
    """Failures after which the item is tried again."""
    failed: int = 0
    """Failures after which it is not."""
    deferred: int = 0
    released: int = 0
    review: int = 0
    """Handed to a person, or waiting for approval."""
    lost: int = 0
    """Outcomes that came after the lock had ended."""


class Worker:
    """Made by `Client.worker`, and started with `run`."""

    def __init__(self, start: Callable[[], Shift], concurrency: int) -> None:
        self._start = start
        self._concurrency = concurrency
        self._shifts: list[Shift] = []
        self._stopped = False

    def run(self, handler: Handler) -> Summary:
        """Hands each item to `handler`, until the queue is drained or the worker is stopped.

        Returning completes the item, with the value as its result, and raising fails it. Ctrl-C or
        SIGTERM stops the worker once the running handlers have ended; a second does not wait.
        """
        lazy = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if not callable(handler):
            raise TypeError("give a function that takes an item")
        if any(check(handler) for check in lazy):
            raise TypeError(_MUST_WORK)
        with _stop_signals(self.stop), ExitStack() as ending:
            shift = self._start()
            ending.callback(shift.abandon)
            self._shifts.append(shift)
            ending.callback(self._shifts.remove, shift)
            if self._stopped:
                shift.stop()
            return _Crew(shift, handler).work(self._concurrency)

    def stop(self) -> None:
        """Stops it for good, once the running handlers have ended. Any thread may call this."""
        self._stopped = True
        for shift in self._shifts.copy():
            shift.stop()


class _Crew:
    def __init__(self, shift: Shift, handler: Handler) -> None:
        self._shift = shift
        self._handler = handler
        self._fatal: list[BaseException] = []

    def work(self, concurrency: int) -> Summary:
        if concurrency == 1:
            # Desktop and browser automation is often tied to the thread that set it up.
            self._take_turns()
        else:
            for number in range(concurrency):
                # Daemons, so that a stuck handler cannot hold up an exit.
                threading.Thread(
                    target=self._take_turns, name=f"botq-{number}", daemon=True
                ).start()
        try:
            counts = loads(self._shift.join())
        except Error:
            if not self._fatal:
                raise
        if self._fatal:
            raise self._fatal[0]
        return Summary(*(counts[field.name] for field in fields(Summary)))

    def _take_turns(self) -> None:
        while (delivery := self._shift.next()) is not None:
            self._handle(Item(delivery))

    def _handle(self, item: Item) -> None:
        try:
            verdict = self._completion(self._handler(item))
        except BaseException as error:
            if not isinstance(error, Exception):
                self._give_up(error)
            business = isinstance(error, BusinessError)
            reason = reason_for(error)
            self._shift.finish(item, Action.fail(reason, business=business))
            trace = isinstance(error, Exception) and not business
            _log.warning("the handler of %r raised: %s", item, reason, exc_info=trace)
        else:
            self._shift.finish(item, verdict)

    def _completion(self, result: object) -> Action:
        if result is None:
            return Action.complete()
        if (
            inspect.isawaitable(result)
            or inspect.isgenerator(result)
            or inspect.isasyncgen(result)
            or isinstance(result, Future)
        ):
            if inspect.iscoroutine(result):
                result.close()
            # Every other item would fail in the same way.
            error = TypeError(_MUST_WORK)
            self._give_up(error)
            raise error
        try:
            return Action.complete(result)
        except (TypeError, ValueError) as error:
            raise TypeError(f"the handler's result cannot be encoded: {error}") from None

    def _give_up(self, error: BaseException) -> None:
        self._fatal.append(error)
        self._shift.stop()


@contextmanager
def _stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Takes the signals for which the program has no handler of its own."""
    told, process = False, os.getpid()

    def on_signal(number: int, frame: object) -> None:
        nonlocal told
        if os.getpid() != process:
            # A handler's forked child, which `terminate()` must still end.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        if told:
            raise KeyboardInterrupt
        told = True
        stop()

    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    restoring.callback(signal.signal, number, signal.signal(number, on_signal))
        yield
