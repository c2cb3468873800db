"""The lines of a period's evidence: each day, and what has no date, with its one verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from rowcall.audit import results
from rowcall.audit.store import Transaction
from rowcall.core.days import days_between
from rowcall.core.incidents import Incident, Resolution
from rowcall.core.model.decisions import Decision
from rowcall.core.model.results import TOTAL, UNDATED, Slot, Verdict
from rowcall.views.accepted_stretch import AcceptedStretch, accepted_stretch
from rowcall.views.period import (
    Outcome,
    Window,
    closing_of,
    closing_results,
    whole_table,
)
from rowcall.views.report import CheckReport
from rowcall.views.watched import Watched
from rowcall.views.whole_day import WholeDay, as_they_read

TOO_EARLY = "Its last count was made before the period's end, and the one that was owed is missing."


class Line(NamedTuple):
    """One day, or what has no date, with its one verdict."""

    counted: WholeDay
    verdict: Outcome
    detail: str
    # Why a later attempt could not count. That stands beside the verdict.
    last_error: str | None
    # The acceptance of history that answers for a day without a result of its own.
    accepted_with_history: Decision | None = None

    @classmethod
    def of(cls, day: WholeDay) -> "Line":
        if not day.results or day.results[0].verdict is Verdict.ERROR:
            return cls(day, day.verdict, day.detail, None)
        counted = WholeDay(day.slot, [replace(result, last_error=None) for result in day.results])
        return cls(counted, counted.verdict, counted.detail, day.results[0].last_error)

    @property
    def slot(self) -> Slot:
        return self.counted.slot

    @property
    def is_verified(self) -> bool:
        if isinstance(self.verdict, Resolution):
            return self.verdict not in (Resolution.EXPIRED, Resolution.REMOVED)
        return self.verdict is not None and self.verdict.is_settled


def of_days(
    tx: Transaction, check: Watched, figures: CheckReport, period: tuple[date, date], now: datetime
) -> list[Line]:
    if not check.check.has_days:
        return []
    first, last = period
    last = min(last, check.check.rules.calendar.last_closed(now))
    stored = results.current(tx, [check.known.id], first, last, now=now, dateless=())
    days = {result.business_date for result in stored if result.business_date}
    if figures.first_day and figures.last_day:
        days.update(days_between(figures.first_day, figures.last_day))
    stretch = accepted_stretch(tx, check)
    slots = list(map(Slot.of, sorted(days)))
    return [_of_day(counted, stretch) for counted in as_they_read(stored, check, slots)]


def _of_day(counted: WholeDay, stretch: AcceptedStretch | None) -> Line:
    day = counted.slot.day
    if day and stretch and not counted.results and day in stretch.coverage.lopsided.accepted:
        return Line(counted, Verdict.ACCEPTED, stretch.words_for(day), None, stretch.decision)
    return Line.of(counted)


def of_no_day(
    tx: Transaction,
    check: Watched,
    window: Window,
    failures: Mapping[Slot, Incident],
    now: datetime,
) -> Iterator[Line]:
    """Gives the last count in the window of the whole table, and that of the undated rows."""
    whole = whole_table(tx, check, window, failures, now)
    for slot in (TOTAL, UNDATED):
        counted = closing_results(tx, check, slot, window, now)
        line = Line.of(WholeDay(slot, counted))
        if slot == TOTAL and whole:
            yield _reading_as(line, whole.outcome, failures.get(slot))
        elif counted:
            outcome = closing_of(counted, failures).outcome
            # Beside days, a `total` tells of a missing table or column. Its incident tells its end.
            if slot == UNDATED or outcome in (Verdict.FAILED, Verdict.ACCEPTED, Verdict.PENDING):
                yield _reading_as(line, outcome, failures.get(slot))


def _reading_as(line: Line, outcome: Outcome, failure: Incident | None) -> Line:
    """Gives a line the verdict that it has for the period, and says how it came by that."""
    if outcome == line.verdict:
        return line
    if outcome is None:
        since = TOO_EARLY
    elif failure and failure.ended_at:
        since = f"It reads {outcome} since {failure.ended_at:%Y-%m-%d %H:%M} UTC."
    else:
        since = "That acceptance was taken back."
    return line._replace(verdict=outcome, detail=f"{line.detail.removesuffix('.')}. {since}")
