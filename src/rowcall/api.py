"""rowcall from Python."""

from dataclasses import replace
from datetime import timedelta

from rowcall.actions.explain import BUDGET, LIMIT, Explainer
from rowcall.actions.explanation import Explanation
from rowcall.actions.request import Request
from rowcall.actions.run import Reconciliation, RunReport
from rowcall.arguments import Day, When
from rowcall.audit.store import Audit
from rowcall.clock import Clock, utc_now
from rowcall.config import ConfigSource, load_config, load_for_audit
from rowcall.connectors.connections import Connections
from rowcall.core.model.results import Result
from rowcall.errors import UsageError
from rowcall.selection import Names, Selection, as_list
from rowcall.service.announce import run_and_announce
from rowcall.views import history as stored
from rowcall.views.standing import StatusReport, standing

__all__ = ["Explanation", "RunReport", "StatusReport", "explain", "history", "run", "status"]


def run(
    config: ConfigSource = None,
    tables: Names = None,
    date: Day = None,
    *,
    start: Day = None,
    end: Day = None,
    owners: Names = None,
    tags: Names = None,
    strict: bool = False,
    alerts: bool = True,
    moved: bool = False,
    clock: Clock | None = None,
) -> RunReport:
    """Does what `rowcall run` does. A check that fails is a result, not an exception."""
    settings = load_config(config)
    selection = _selection(tables, owners, tags)
    clock = clock or utc_now
    first, last = When(settings, clock(), selection).asked(date, start, end)
    request = Request(
        selection=selection, start=first, end=last, strict=strict, announce=alerts, moved=moved
    )
    with Audit(settings) as audit:
        report = run_and_announce(Reconciliation(settings, audit, request, clock))
    if report.refusal:
        raise UsageError(report.refusal)
    return report


def history(
    config: ConfigSource = None,
    tables: Names = None,
    *,
    start: Day = None,
    end: Day = None,
    owners: Names = None,
    tags: Names = None,
    attempts: bool = False,
    clock: Clock | None = None,
) -> list[Result]:
    """Gives the current result per day, or every attempt, oldest first; by default of 30 days."""
    settings = load_for_audit(config)
    selection = _selection(tables, owners, tags)
    now = (clock or utc_now)()
    first, last = When(settings, now, selection).recent(start, end)
    with Audit(settings) as audit:
        is_a_range = bool(start or end)
        return stored.history(
            settings, audit, selection, first, last, now, attempts=attempts, is_a_range=is_a_range
        )


def status(
    config: ConfigSource = None,
    tables: Names = None,
    *,
    require: Day = None,
    owners: Names = None,
    tags: Names = None,
    strict: bool = False,
    day_only: bool = False,
    clock: Clock | None = None,
) -> StatusReport:
    """Does what `rowcall status` does. With `require`, its exit code is the gate's answer."""
    settings = load_for_audit(config)
    selection = _selection(tables, owners, tags)
    when = When(settings, (clock or utc_now)(), selection)
    day = when.perhaps_day(require)
    with Audit(settings) as audit, audit.read() as tx:
        return standing(
            tx, settings, selection, when.now, require=day, strict=strict, day_only=day_only
        )


def explain(
    config: ConfigSource = None,
    table: str = "*",
    date: Day = None,
    *,
    start: Day = None,
    end: Day = None,
    limit: int = LIMIT,
    budget: timedelta | None = BUDGET,
) -> Explanation:
    """Does what `rowcall explain` does: finds the hours, the keys and the values that differ."""
    settings = load_config(config)
    now = utc_now()
    explainer = Explainer.asked(When(settings, now, Selection([table])), date, start, end)
    with Connections(settings, shows_values=True) as connections:
        return replace(explainer, limit=limit, budget=budget).explain(connections, now)


def _selection(tables: Names, owners: Names, tags: Names) -> Selection:
    return Selection(as_list(tables), as_list(owners), as_list(tags))
