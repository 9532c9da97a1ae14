"""Runs: single executions of a bot."""

import os
from contextlib import suppress
from types import TracebackType
from typing import Literal, Self

from ._native import Connection, RunHandle
from ._reason import reason_for
from ._types import file_name
from .errors import Error

_ERROR_LETTERS = 4000
"""At four bytes a letter, this fits the broker's limit on a text."""


class Run:
    """While this object lives, the broker is told that the run does.

    A `with` block ends it: as a failure if the block raises, and otherwise as a success.
    """

    def __init__(self, connection: Connection, handle: RunHandle) -> None:
        self._connection = connection
        self._handle = handle
        self._over = False
        self.id = handle.id

    @property
    def stop_requested(self) -> bool:
        """Whether an operator has asked it to stop, or it is over."""
        return self._handle.stop_requested

    def log(
        self, *lines: str, level: Literal["debug", "info", "warning", "error"] = "info"
    ) -> None:
        self._handle.log(level, lines)

    def attach(self, file: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        """Stores an output file, given by its path or its bytes, in place of any of this name."""
        if isinstance(file, bytes):
            self._handle.attach_bytes(file_name(file, name), file)
        else:
            self._handle.attach_file(file_name(file, name), file)

    def end(self) -> None:
        """Ends it as a success. Items that it still holds count as lost locks."""
        self._end("run.end")

    def fail(self, error: str) -> None:
        """Ends it as a failure."""
        self._end("run.end", error=error)

    def needless(self) -> None:
        """Removes a run that found nothing to do. Refused if it has worked on an item."""
        self._end("run.needless")

    def _end(self, operation: str, **arguments: object) -> None:
        self._connection.call(operation, {"run": self.id, **arguments})
        self._over = True

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._over:
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.end()
        else:
            # The block's own exception says more. A broker that is not told finds the run lost.
            with suppress(Error):
                self.fail(reason_for(error)[:_ERROR_LETTERS])
