"""rowcall from Python."""

import datetime as dt
from collections.abc import Iterable
from os import PathLike

from rowcall.actions.request import Request
from rowcall.actions.run import Reconciliation, RunReport
from rowcall.arguments import asked_range, recent_range
from rowcall.audit.store import Audit
from rowcall.clock import Clock, utc_now
from rowcall.config import load_config, load_for_audit
from rowcall.core.results import Result
from rowcall.errors import UsageError
from rowcall.service.announce import run_and_announce
from rowcall.views import history as stored

__all__ = ["RunReport", "history", "run"]

Day = dt.date | str | None
ConfigPath = str | PathLike[str] | None


def run(
    config: ConfigPath = None,
    tables: str | Iterable[str] | None = None,
    date: Day = None,
    *,
    start: Day = None,
    end: Day = None,
    strict: bool = False,
    alerts: bool = True,
    moved: bool = False,
    clock: Clock | None = None,
) -> RunReport:
    """Does what `rowcall run` does. A check that fails is a result, not an exception."""
    first, last = asked_range(date, start, end)
    request = Request(
        tables=_names(tables), start=first, end=last, strict=strict, announce=alerts, moved=moved
    )
    settings = load_config(config)
    with Audit(settings) as audit:
        report = run_and_announce(Reconciliation(settings, audit, request, clock or utc_now))
    if report.refusal:
        raise UsageError(report.refusal)
    return report


def history(
    config: ConfigPath = None,
    tables: str | Iterable[str] | None = None,
    *,
    start: Day = None,
    end: Day = None,
    attempts: bool = False,
) -> list[Result]:
    """Gives the current result per day, or every attempt, oldest first; by default of 30 days."""
    settings = load_for_audit(config)
    first, last = recent_range(settings, start, end, utc_now())
    with Audit(settings) as audit:
        return stored.history(settings, audit, _names(tables), first, last, attempts=attempts)


def _names(tables: str | Iterable[str] | None) -> list[str]:
    return [tables] if isinstance(tables, str) else list(tables or ())
