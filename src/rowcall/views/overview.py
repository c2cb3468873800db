"""All checks at a glance: one headline, and each check's recent days."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from rowcall.audit import day_states, incidents, runs
from rowcall.audit.incidents import Concerned
from rowcall.audit.store import Transaction
from rowcall.config.globs import matches
from rowcall.config.settings import Config
from rowcall.core.days import days_between
from rowcall.core.incidents import Incident
from rowcall.core.model.measured_depth import MeasuredDepth, measured_depth, weakest
from rowcall.core.model.results import Slot
from rowcall.core.model.state import DayStates
from rowcall.selection import Selection
from rowcall.views.headline import Headline, headline
from rowcall.views.marks import STATES, Mark, Rated, dateless_marks, mark, rated, recent_days
from rowcall.views.watched import Departed, departed, watched

OVERDUE = timedelta(hours=1)


@dataclass(frozen=True)
class Line:
    check: Rated
    # None for a table that is counted whole; a cell of None is a day before `since`.
    cells: list[Mark | None] | None
    dateless: dict[Slot, Mark]
    # The weakest depth of all that the line shows as verified.
    depth: MeasuredDepth | None
    # The last day that agreed, if an error has kept it from being verified since.
    agreed_through: date | None


@dataclass(frozen=True)
class Overview:
    """The headline is of all checks, whichever of them are listed."""

    headline: Headline
    days: list[date]
    checks: list[Rated]
    outages: list[Incident]
    departed: list[Departed]
    last_run: runs.Run | None
    # A scheduled time whose run is long overdue.
    overdue: datetime | None

    def matching(self, search: str, selection: Selection) -> list[Rated]:
        """Finds the checks whose names have this text in them, or fit it as a glob."""
        text = search.strip().casefold()
        return [
            check
            for check in self.checks
            if text in check.status.table.casefold() or matches(check.status.table, [text])
            if selection.fits_labels_of(check.watched.check)
        ]


def overview(tx: Transaction, config: Config, now: datetime) -> Overview:
    everything = watched(tx, config)
    checks = sorted(rated(tx, everything, now), key=lambda check: STATES.index(check.state))
    first, last = recent_days({check.rules.calendar for check in config.entries}, now)
    left = departed(tx, config, everything)
    outages = incidents.still_open(tx, Concerned((), config.connections_in_use))
    return Overview(
        headline=headline(
            checks, left, [outage.connection or "" for outage in outages], first, now
        ),
        days=days_between(first, last),
        checks=checks,
        outages=outages,
        departed=left,
        last_run=runs.last_of_all_checks(tx),
        overdue=_overdue(tx, config, now),
    )


def count_states(checks: Sequence[Rated]) -> Counter[str]:
    return Counter(state for check in checks for state in check.states)


def lines(
    tx: Transaction, checks: Sequence[Rated], days: Sequence[date], now: datetime
) -> list[Line]:
    stored = day_states.between(tx, [check.watched.known.id for check in checks], days[0], days[-1])
    slots = list(map(Slot.of, days))
    return [_line(check, stored[check.watched.known.id], slots, now) for check in checks]


def _line(check: Rated, stored: DayStates, slots: Sequence[Slot], now: datetime) -> Line:
    watched_check = check.watched
    agreed = None
    first = watched_check.check.rules.first_day(now)
    cells = [
        mark(watched_check, slot, stored.get(slot), now)
        if slot in stored or (slot.day and slot.day >= first)
        else None
        for slot in slots
    ]
    stored_slots = [slot for slot in slots if slot in stored]
    for slot in stored_slots if check.status.errors else ():
        state = stored[slot]
        if (
            not (state.verdict and state.verdict.is_settled)
            or state.lapse
            or watched_check.is_redefined
        ):
            break
        agreed = slot.day if state.last_error else None
    has_days = watched_check.check.has_days and (bool(stored) or not watched_check.total)
    of_cells = (cell.depth for cell in cells if cell and has_days)
    depth = weakest([measured_depth(check.status), *of_cells])
    return Line(
        check, cells if has_days else None, dateless_marks(watched_check, now), depth, agreed
    )


def _overdue(tx: Transaction, config: Config, now: datetime) -> datetime | None:
    for timetable in config.timetables:
        # A later time makes up for one that was missed.
        owed = timetable.latest(now - OVERDUE)
        if not any(runs.has_run(tx, time) for time in (owed, timetable.latest(now))):
            return owed
    return None
