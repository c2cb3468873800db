"""What belongs to a period, and how the results without a date stand for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from rowcall.arguments import Day, Period, When, latest_today
from rowcall.audit import incidents, results
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, Calendar
from rowcall.core.due import last_scheduled_day
from rowcall.core.incidents import Incident, IncidentKind, Resolution
from rowcall.core.model.results import TOTAL, Result, Slot, Verdict, worst
from rowcall.core.verification import NEVER_COUNTED, Verification
from rowcall.views.history import as_it_reads
from rowcall.views.marks import RECENT_DAYS
from rowcall.views.watched import Watched, concerning, per_check

# A result's verdict, or how its failure has ended since. None if it was never counted.
Outcome = Verdict | Resolution | None


class Window(NamedTuple):
    """The time in which what has no date belongs to a period.

    It takes in the day after the period, on which the period's last day is counted.
    """

    since: datetime
    until: datetime

    @classmethod
    @lru_cache(maxsize=256)
    def of(cls, calendar: Calendar, first: date, last: date) -> "Window":
        return cls(calendar.start_of(first), calendar.end_of(last + DAY))

    def has(self, incident: Incident) -> bool:
        has_ended = incident.ended_at is not None and incident.ended_at < self.since
        return bool(incident.business_date) or (incident.opened_at < self.until and not has_ended)


class Closing(NamedTuple):
    """The last count in a window of what has no date."""

    verification: Verification
    outcome: Outcome


def period_of(when: When, start: Day, end: Day, days: int = RECENT_DAYS) -> Period:
    """Reads a report's dates. Without them, it has so many days, up to the last that is over."""
    first = when.perhaps_day(start)
    yesterday = latest_today(when.config, when.now) - DAY
    last = when.perhaps_day(end) or max(yesterday, first or yesterday)
    return when.recent(first or last - (days - 1) * DAY, last)


def incidents_of(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date
) -> dict[str, list[Incident]]:
    """Gives by check the incidents of a period, with those of its connections."""
    windows = {
        watched.check.name: Window.of(watched.check.rules.calendar, first, last)
        for watched in chosen
    }
    if not windows:
        return {}
    widest = (
        min(window.since for window in windows.values()),
        max(window.until for window in windows.values()),
    )
    own = per_check(
        incidents.of_period(
            tx, (first, last), *widest, concerning(chosen) if len(chosen) == 1 else None
        )
    )
    return {
        watched.check.name: list(filter(windows[watched.check.name].has, own(watched)))
        for watched in chosen
    }


def open_outside(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date
) -> dict[str, list[Incident]]:
    """Gives by check the failures that are open now, and that are no part of a period."""
    still_open = per_check(incidents.still_open(tx))
    outside: dict[str, list[Incident]] = {}
    for watched in chosen:
        window = Window.of(watched.check.rules.calendar, first, last)
        for failure in latest_failures(still_open(watched)).values():
            day = failure.business_date
            if not (first <= day <= last if day else window.has(failure)):
                outside.setdefault(watched.check.name, []).append(failure)
    return outside


def latest_failures(happened: Sequence[Incident]) -> dict[Slot, Incident]:
    failures = (incident for incident in happened if incident.kind is IncidentKind.DIFFERENCE)
    return {failure.slot: failure for failure in failures if failure.slot}


def closing_results(
    tx: Transaction, watched: Watched, slot: Slot, window: Window, now: datetime
) -> list[Result]:
    """Reads the last count in the window. If that is still the current one, it may have lapsed."""
    found = results.last_within(tx, watched.known.id, slot, *window)
    state = watched.dateless.get(slot)
    if not found or not state or state.current != found[0].attempt:
        return found
    current = results.current_at(tx, watched.known.id, [slot], now=now)
    return [
        replace(as_it_reads(result, watched), last_error=found[0].last_error) for result in current
    ]


def closing_of(counted: Sequence[Result], failures: Mapping[Slot, Incident]) -> Closing:
    lead = counted[0]
    verification = Verification(worst(result.verdict for result in counted))
    failure = failures.get(lead.slot)
    closing = _closing(verification, lead.checked_at, failure)
    # A later count under the same definition has compared as deeply as this one.
    is_settled_alike = (
        closing.outcome in (Resolution.HEALED, Resolution.ACCEPTED)
        and failure is not None
        and ("definition", lead.definition) in failure.terms
    )
    if not closing.verification.is_verified and not is_settled_alike:
        return closing
    deep = closing.verification._replace(depth=lead.depth, column_count=lead.column_count)
    return closing._replace(verification=deep)


def whole_table(
    tx: Transaction,
    watched: Watched,
    window: Window,
    failures: Mapping[Slot, Incident],
    now: datetime,
) -> Closing | None:
    """Gives how a table that is counted whole stands for a period. None if no count was owed."""
    state = watched.dateless.get(TOTAL)
    if not state or not watched.is_counted_whole:
        return None
    if window.since <= state.checked_at < window.until and not state.last_error:
        # The state is of that very count, which spares the report a query for each check.
        at = state.checked_at
        closing = _closing(watched.verify(TOTAL, state, now), at, failures.get(TOTAL))
    elif counted := closing_results(tx, watched, TOTAL, window, now):
        at = counted[0].checked_at
        closing = closing_of(counted, failures)
    elif results.has_any_before(tx, watched.known.id, TOTAL, window.since):
        return Closing(NEVER_COUNTED, None)
    else:
        return None
    # A count speaks for the days that had ended by then, and a later one may have been owed.
    rules = watched.check.rules
    owed_through = last_scheduled_day(rules, min(now, window.until - timedelta.resolution))
    passes_by_itself = closing.outcome in (Verdict.OK, Verdict.WARNING, Verdict.ACCEPTED)
    is_behind = rules.calendar.last_closed(at) < owed_through
    if is_behind and passes_by_itself and closing.verification.is_verified:
        return Closing(NEVER_COUNTED, None)
    return closing


def _closing(verification: Verification, at: datetime, failure: Incident | None) -> Closing:
    """A count that differed reads as its incident does now, since later counts had other rows."""
    differed = verification.verdict in (Verdict.FAILED, Verdict.ACCEPTED)
    if not differed or not failure or (failure.ended_at and failure.ended_at < at):
        return Closing(verification, verification.verdict)
    if failure.resolution is None:
        return Closing(Verification(Verdict.FAILED), Verdict.FAILED)
    return Closing(verification, failure.resolution)
