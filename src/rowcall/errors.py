"""Every error that rowcall raises on purpose. The message gives the cause and the remedy."""


class RowcallError(Exception):
    """The root of rowcall's errors."""


class UsageError(RowcallError):
    """The request cannot be carried out as it was made."""


class ConfigError(UsageError):
    """The configuration file has a mistake."""


class NotFoundError(UsageError):
    """There is no such check, run or explanation."""


class BusyError(RowcallError):
    """Too much work is waiting already."""


class AuditError(RowcallError):
    """The audit database cannot be read or written."""


class CountError(RowcallError):
    """One side of a check cannot be counted."""


class TooMuchError(CountError):
    """A statement ran into the timeout or another limit. One over fewer rows might not."""


class MissingTableError(CountError):
    """The database itself says that the table does not exist."""


class ConnectionDownError(CountError):
    """Nothing on this connection can be counted."""

    def __init__(self, connection: str, message: str) -> None:
        super().__init__(message)
        self.connection = connection


class RunStoppedError(RowcallError):
    """The run was cancelled before it had counted everything."""


def unexpected(error: Exception) -> str:
    """Its own message stays in the log: nobody has checked it for secrets."""
    return f"rowcall met an unexpected {type(error).__name__}; its log has the traceback"
