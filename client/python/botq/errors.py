"""What calls raise, and what a handler raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._native import Receipt


class BusinessError(Exception):
    """Raise it in a handler if the item itself is at fault. The item is not retried."""


class Error(Exception):
    """A call did not succeed."""

    def __init__(
        self, message: str, code: str | None = None, may_have_taken_effect: bool = False
    ) -> None:
        super().__init__(message)
        self.code = code
        """Of a refusal, such as `unknown_queue`. Rely on this, and not on the message."""
        self.may_have_taken_effect = may_have_taken_effect
        """False if the call certainly changed nothing."""


class Refused(Error):
    """The broker said no, or would have."""

    code: str


class LockLost(Refused):
    """The lock has ended, so another bot may have the item."""


class PartlyRefused(Refused):
    """Some of the actions in one call were refused, and the others took effect.

    `code` is that of the first refusal.
    """

    answers: Sequence["Receipt | Refused"] = ()
    """One for each action, in order."""


class ConfigError(Error):
    """The client cannot be set up as asked. Nothing was sent."""


class Unreachable(Error):
    """The broker could not be reached. The call was not sent."""


class Unanswered(Error):
    """The call was sent, and no answer came."""


class Halted(Error):
    """A draining worker found its queue paused, stopped or disabled."""
