"""Turns a driver's error into one line that can be shown and stored."""

from collections.abc import Callable

from rowcall.redaction import Secrets

LONGEST_MESSAGE = 500


def driver_error(error: BaseException) -> BaseException:
    """Gives the driver's own error where SQLAlchemy has wrapped it."""
    return getattr(error, "orig", None) or error


def first_line(error: BaseException) -> str:
    """Gives the part of a driver's error that says the cause, where the rest quotes the SQL."""
    # Some drivers raise (code, message).
    numbered = len(error.args) == 2 and isinstance(error.args[0], int)
    return str(error.args[1] if numbered else error).strip().partition("\n")[0]


def describe(
    error: BaseException,
    secrets: Secrets,
    message: Callable[[BaseException], str] = first_line,
) -> str:
    """Gives a driver's error as one line without secrets. `message` picks its words."""
    cause = driver_error(error)
    words = secrets.hide(message(cause)) or type(cause).__name__
    return " ".join(words.split())[:LONGEST_MESSAGE].rstrip(".")
