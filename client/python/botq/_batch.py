"""Batches: finite loads inside a queue, each ending in one report."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, Self, Unpack

from ._native import Added, Connection, NewItem, span_text
from ._types import ItemOptions, Span, loads
from .errors import Error


class _Batch:
    def __init__(self, connection: Connection, queue: str, info: dict[str, Any]) -> None:
        self._connection = connection
        self.queue = queue
        self.id: int = info["batch"]
        self._note(info)

    def _note(self, info: dict[str, Any]) -> None:
        self.name: str = info["name"]
        self.state: str = info["state"]
        self.sealed: bool = info["sealed"]
        self.counts: dict[str, int] = info["counts"]
        """Its items by state."""

    def _call(self, operation: str, **arguments: object) -> None:
        arguments |= {"queue": self.queue, "batch": self.id}
        self._note(loads(self._connection.call(operation, arguments)))

    def refresh(self) -> None:
        """Reads `state`, `sealed` and `counts` again."""
        self._call("batch.show")

    def export(self, path: str | os.PathLike[str], *, bom: bool = False) -> int:
        """Writes its table with the outcomes, whole or not at all, and gives the number of rows.

        The path's ending is the format: `.csv`, `.tsv`, `.xlsx` or `.jsonl`.
        """
        path = Path(path)
        export = {"queue": self.queue, "batch": self.id, "format": path.suffix[1:].lower()}
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            rows = self._connection.export_batch(export | {"bom": bom}, draft)
            draft.replace(path)
        return rows

    def __enter__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} of {self.queue!r}, {self.state}>"


class Batch(_Batch):
    """A batch to fill. A `with` block seals it, unless the block raises."""

    def add(self, data: object, **options: Unpack[ItemOptions]) -> Added:
        return self.add_many([NewItem(data, **options)])[0]

    def add_many(self, items: Iterable[object], *, partial: bool = False) -> list[Added]:
        """As `Client.add_many`."""
        return self._connection.add_many(self.queue, items, partial, self.id)

    def seal(self) -> None:
        """Ends the filling, so that the batch can finish."""
        self._call("batch.seal")

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None and not self.sealed:
            self.seal()


class Reservation(_Batch):
    """A finished batch, held under a lease while its report is written.

    A `with` block closes it, or releases it if the block raises.
    """

    def __init__(
        self, connection: Connection, queue: str, info: dict[str, Any], token: str
    ) -> None:
        super().__init__(connection, queue, info)
        self.token = token
        self._held = True

    def extend(self, lease: Span | None = None) -> None:
        """Starts a new lease from now, by default as long as the last."""
        self._call("batch.extend", token=self.token, lease=span_text(lease))

    def release(self) -> None:
        """Gives it back, for another bot to report on."""
        self._held = False
        self._call("batch.release", token=self.token)

    def close(self) -> None:
        """Says that its report is written."""
        self._held = False
        self._call("batch.close", token=self.token)

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._held and error is None:
            self.close()
        elif self._held:
            # The block's own exception says more, and the lease's end releases the batch too.
            with suppress(Error):
                self.release()
