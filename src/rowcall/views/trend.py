"""One check over a period: a point for each day, whether or not its table has dates."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.audit import checks, day_states, results, trends
from rowcall.audit.store import Transaction
from rowcall.audit.trends import DayTotal
from rowcall.core.days import DAY, days_between
from rowcall.core.model.results import TOTAL, Result, Slot, Verdict
from rowcall.views.history import as_it_reads
from rowcall.views.marks import UNVERIFIED, Mark, mark
from rowcall.views.status import CheckStatus
from rowcall.views.watched import Watched


class Point(NamedTuple):
    day: date
    mark: Mark
    total: DayTotal | None


@dataclass(frozen=True)
class Trend:
    """A check's days as points.

    For a table that is counted whole, each point is the last count that was made on its day.
    """

    one: Watched
    points: list[Point]
    # When its definition was changed, within the period.
    changes: list[datetime]
    # For a table that is counted whole: the attempts behind the points.
    attempts: list[int] = field(default_factory=list)

    @property
    def first(self) -> date:
        return self.points[0].day

    @property
    def last(self) -> date:
        return self.points[-1].day

    def results(self, tx: Transaction, now: datetime) -> list[Result]:
        """Reads the results that the points add up, and a dated table's that have no day."""
        one = self.one
        if one.is_counted_whole:
            stored = results.of_attempts(tx, one.known.id, TOTAL, self.attempts)
        else:
            stored = results.current(tx, [one.known.id], self.first, self.last, now=now)
        return [as_it_reads(result, one, attempts=one.is_counted_whole) for result in stored]


def trend(tx: Transaction, one: Watched, length: int, now: datetime) -> Trend:
    calendar, check_id = one.check.rules.calendar, one.known.id
    has_today = one.is_counted_whole or one.check.rules.max_lag
    last = calendar.day_of(now) if has_today else calendar.last_closed(now)
    days = days_between(last - (length - 1) * DAY, last)
    since = calendar.start_of(days[0])
    changes = [at for _, at in checks.definitions_of(tx, check_id)[1:] if at >= since]
    if not one.is_counted_whole:
        stored = day_states.between(tx, [check_id], days[0], last)[check_id]
        totals = trends.by_day(tx, check_id, days[0], last)
        marks = (mark(one, slot, stored.get(slot), now) for slot in map(Slot.of, days))
        return Trend(one, list(map(Point, days, marks, map(totals.get, days))), changes)
    counts = {calendar.day_of(c.at): c for c in trends.of_whole_table(tx, check_id, since)}
    points = [
        Point(day, Mark(counts[day].verdict), counts[day].total)
        if day in counts
        else Point(day, Mark(UNVERIFIED), None)
        for day in days
    ]
    return Trend(one, points, changes, [counts[day].attempt for day in days if day in counts])


def days_to_look_at(found: Trend, status: CheckStatus) -> list[Slot]:
    """Lists every open day, however old, and then the period's odd and accepted ones."""
    odd = [str(p.day) for p in found.points if p.mark.state in (Verdict.WARNING, Verdict.ACCEPTED)]
    kinds = status.failed, status.errors, status.pending, [] if found.one.is_counted_whole else odd
    slots = (Slot.parse(text) for kind in kinds for text in reversed(kind))
    return [slot for slot in dict.fromkeys(slots) if slot.day]
