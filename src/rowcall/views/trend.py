"""One check over a period: a point for each day, whether or not its table has dates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.audit import checks, day_states, results, trends
from rowcall.audit.store import Transaction
from rowcall.audit.trends import DayTotal
from rowcall.core.days import DAY, days_between
from rowcall.core.model.results import TOTAL, Result, Slot, Verdict
from rowcall.views.history import as_it_reads
from rowcall.views.marks import UNVERIFIED, Mark, Rated, dateless_marks, mark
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

    watched: Watched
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

    @property
    def states(self) -> set[str]:
        return {point.mark.state for point in self.points}

    def results(self, tx: Transaction, now: datetime) -> list[Result]:
        """Reads the results that the points add up."""
        watched = self.watched
        if watched.is_counted_whole:
            stored = results.of_attempts(tx, watched.known.id, TOTAL, self.attempts)
        else:
            stored = results.current(
                tx, [watched.known.id], self.first, self.last, now=now, dateless=()
            )
        return [
            as_it_reads(result, watched, attempts=watched.is_counted_whole) for result in stored
        ]


def trend(tx: Transaction, watched: Watched, length: int, now: datetime) -> Trend:
    calendar = watched.check.rules.calendar
    check_id = watched.known.id
    has_today = watched.is_counted_whole or watched.check.rules.max_lag
    last = calendar.day_of(now) if has_today else calendar.last_closed(now)
    days = days_between(last - (length - 1) * DAY, last)
    since = calendar.start_of(days[0])
    edited = (definition.since for definition in checks.definitions_of(tx, check_id)[1:])
    changes = [at for at in edited if at >= since]
    if not watched.is_counted_whole:
        stored = day_states.between(tx, [check_id], days[0], last)[check_id]
        totals = trends.by_day(tx, check_id, days[0], last)
        marks = (mark(watched, slot, stored.get(slot), now) for slot in map(Slot.of, days))
        return Trend(watched, list(map(Point, days, marks, map(totals.get, days))), changes)
    attempts = trends.of_whole_table(tx, check_id, since)
    # The last of a day wins, but an error takes the place of no count.
    attempts.sort(key=lambda attempt: attempt.verdict is not Verdict.ERROR)
    counts = {calendar.day_of(attempt.at): attempt for attempt in attempts}
    points = [
        Point(day, Mark(counts[day].verdict), counts[day].total)
        if day in counts
        else Point(day, Mark(UNVERIFIED), None)
        for day in days
    ]
    return Trend(watched, points, changes, [counts[day].attempt for day in days if day in counts])


def to_look_at(found: Trend, check: Rated, now: datetime) -> dict[Slot, Mark]:
    """Gives all that is open, however old, and then what is odd, accepted or still under way."""
    status = check.status
    marks = {}
    for texts in (status.failed, status.errors, status.pending):
        for slot in map(Slot.parse, reversed(texts)):
            # A verified day that has lapsed is not among the unresolved ones.
            marks[slot] = check.unresolved.get(slot, Mark(Verdict.PENDING))
    others = dateless_marks(check.watched, now)
    if not check.watched.is_counted_whole:
        others |= {Slot.of(point.day): point.mark for point in reversed(found.points)}
    for slot, own in (others | dict(check.unresolved)).items():
        if own.under_way or own.state in (Verdict.WARNING, Verdict.ACCEPTED):
            marks.setdefault(slot, own)
    return marks


def columns_left_out(tx: Transaction, found: Trend) -> Sequence[str]:
    """Names the columns that the last count of both sides did not compare."""
    last = next((point.day for point in reversed(found.points) if point.total), None)
    slot = TOTAL if found.watched.is_counted_whole or not last else Slot.of(last)
    current = results.current_at(tx, found.watched.known.id, [slot])
    return next((result.columns_left_out for result in current if result.columns_left_out), ())
