"""Did every row arrive? Row-count reconciliation by business date."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rowcall.core.model.compare import Status, compare_row_counts
from rowcall.core.model.results import (
    Cause,
    ColumnDifference,
    Depth,
    ExitCode,
    How,
    Result,
    Scope,
    Verdict,
)
from rowcall.errors import AuditError, ConfigError, RowcallError, UsageError

if TYPE_CHECKING:
    from rowcall.api import Explanation, RunReport, StatusReport, explain, history, run, status
    from rowcall.load_log import track_load

__all__ = [
    "AuditError",
    "Cause",
    "ColumnDifference",
    "ConfigError",
    "Depth",
    "ExitCode",
    "Explanation",
    "How",
    "Result",
    "RowcallError",
    "RunReport",
    "Scope",
    "Status",
    "StatusReport",
    "UsageError",
    "Verdict",
    "compare_row_counts",
    "explain",
    "history",
    "run",
    "status",
    "track_load",
]


def __getattr__(name: str) -> Any:
    """The names that need database libraries are imported when they are first used."""
    if name not in __all__:
        raise AttributeError(f"module 'rowcall' has no attribute {name!r}")
    module = "rowcall.load_log" if name == "track_load" else "rowcall.api"
    return getattr(import_module(module), name)
