"""An exception as the reason of a failure."""

import traceback
from pathlib import Path

from .errors import BusinessError

_MOST_CAUSES = 5


def reason_for(error: BaseException) -> str:
    """Such as `KeyError: 'total' (bot.py:12 in book)`, followed by the exception's causes."""
    text = _describe(error)
    for _ in range(0 if isinstance(error, BusinessError) else _MOST_CAUSES):
        cause = error.__cause__ if error.__suppress_context__ else error.__context__
        if cause is None:
            break
        text += f"; caused by {_describe(cause)}"
        error = cause
    # A file's name can hold a lone surrogate, which is not text to the broker.
    return text.encode(errors="backslashreplace").decode()


def _describe(error: BaseException) -> str:
    # Unlike `str`, this copes with an exception that cannot print itself.
    text = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, BusinessError):
        return text.partition(": ")[2] or text
    if isinstance(error, BaseExceptionGroup):
        text += f", the first being {_describe(error.exceptions[0])}"
    places = [
        f" ({Path(frame.f_code.co_filename).name}:{line} in {frame.f_code.co_name})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__package__") != __package__
    ]
    return text + "".join(places[-1:])
