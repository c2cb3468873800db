"""What the first page says: one headline, and each check's recent days."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from rowcall.audit import day_states, runs, trends
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, days_between
from rowcall.core.results import HISTORY, Depth, Slot, Verdict
from rowcall.core.state import DayStates
from rowcall.core.verification import Verification
from rowcall.service.scheduler import Service
from rowcall.views.depths import depth_words, weakest
from rowcall.views.status import CheckStatus, HistoryCovered, status
from rowcall.views.watched import Departed, Watched, departed, watched
from rowcall.web.paging import Page

DAYS = 30
UNVERIFIED = "unverified"
# From the worst to the best.
STATES = ("error", "failed", UNVERIFIED, "pending", "warning", "ok")
OVERDUE = timedelta(hours=1)


class Headline(NamedTuple):
    state: str
    title: str
    detail: str


@dataclass(frozen=True)
class Line:
    status: CheckStatus
    state: str
    # None for a table that is counted whole; a cell of None is a day before `since`.
    cells: list[Verification | None] | None
    dateless: dict[str, str]
    # The weakest depth of all that the line shows as verified.
    depth: Depth | None
    lacks_columns: bool


@dataclass(frozen=True)
class Overview:
    headline: Headline
    states: Counter[str]
    days: list[date]
    lines: Page[Line]
    last_run: runs.Run | None
    next_run: datetime
    scheduler_problem: str | None
    departed: list[Departed]


def dateless_states(one: Watched, now: datetime) -> dict[str, str]:
    return {
        str(slot): one.verify(slot, state, now).verdict or UNVERIFIED
        for slot, state in one.dateless.items()
    }


def overview(tx: Transaction, service: Service, search: str, show: str, page: int) -> Overview:
    config, now = service.config, service.clock()
    last = max(calendar.last_closed(now) for calendar in {c.rules.calendar for c in config.entries})
    days = days_between(last - (DAYS - 1) * DAY, last)
    everything = watched(tx, config)
    statuses = status(tx, everything, now)
    remarks = trends.remarkable(tx, [one.known.id for one in everything], days[0], last)
    rated = sorted(
        (
            (_state(s, (w.known.id, Verdict.WARNING) in remarks), s, w)
            for s, w in zip(statuses, everything, strict=True)
        ),
        key=lambda row: STATES.index(row[0]),
    )
    wanted = search.strip().casefold()
    shown = Page.of(
        [r for r in rated if show in ("", r[0]) and wanted in r[1].table.casefold()], page
    )
    stored = day_states.between(tx, [one.known.id for _, _, one in shown.items], days[0], last)
    lines = [_line(*row, stored[row[2].known.id], days, now) for row in shown.items]
    states = Counter(state for state, _, _ in rated)
    verdicts = {verdict for _, verdict in remarks} | {
        state.verdict for one in everything for state in one.dateless.values()
    }
    left = departed(tx, config, everything)
    return Overview(
        headline=_headline(states, statuses, left, days[0], Verdict.ACCEPTED in verdicts),
        departed=left,
        states=states,
        days=days,
        lines=Page(lines, shown.number, shown.has_more),
        last_run=runs.last_of_all_checks(tx),
        next_run=service.next_run(),
        scheduler_problem=service.problem() or _overdue(tx, service, now),
    )


def _state(status: CheckStatus, has_warning: bool) -> str:
    if status.verdict in (Verdict.OK, Verdict.ACCEPTED):
        return "warning" if has_warning else "ok"
    is_behind = status.verdict is None or (status.days_behind and status.verdict is Verdict.PENDING)
    return UNVERIFIED if is_behind else str(status.verdict)


def _line(
    state: str,
    status: CheckStatus,
    one: Watched,
    stored: DayStates,
    days: list[date],
    now: datetime,
) -> Line:
    first = one.check.rules.first_day(now)
    cells = [
        one.verify(slot, stored.get(slot), now) if day >= first or slot in stored else None
        for day, slot in zip(days, map(Slot.of, days), strict=True)
    ]
    has_days = one.check.has_days and (bool(stored) or not one.total)
    dateless = dateless_states(one, now)
    if str(HISTORY) in (*status.failed, *status.errors, *status.pending):
        dateless[str(HISTORY)] = one.verify(HISTORY, one.history, now).verdict or UNVERIFIED
    depth = weakest([status.depth, *(cell.depth for cell in cells if cell)])
    return Line(
        status, state, cells if has_days else None, dateless, depth, one.lacks_columns_beside_days
    )


def _headline(
    states: Counter[str],
    statuses: Sequence[CheckStatus],
    departed: Sequence[Departed],
    first_shown: date,
    has_accepted: bool,
) -> Headline:
    """Says that the data is complete only if nothing at all stands against it."""
    total, not_started = len(statuses), sum(bool(one.starts_on) for one in statuses)
    states = states - Counter({UNVERIFIED: not_started}) + Counter(not_started=not_started)
    problems = {
        "failed": "failing",
        "error": "could not be counted",
        UNVERIFIED: "not counted up to date",
        "pending": "waiting for late data or a new count",
        "not_started": "not started",
    }
    found = [f"{states[state]:,} {words}" for state, words in problems.items() if states[state]]
    detail = f"{total:,} check{'s' * (total != 1)}: {', '.join(found) or 'none found'}."
    if states["failed"]:
        return Headline("failed", "Some data is incomplete", detail)
    if states["error"] or states[UNVERIFIED] or not total:
        state = "error" if states["error"] else UNVERIFIED
        return Headline(state, "Some data could not be verified", detail)
    if any(one.awaits_recount for one in statuses):
        return Headline("pending", "Some data has to be counted again", detail)
    if states["pending"]:
        return Headline("pending", "Some data is still arriving", detail)
    if any(one.open_incidents for one in departed):
        words = "A check has left the file with an open incident"
        return Headline("warning", words, "The checks that are counted show no difference.")
    if not_started:
        return Headline(UNVERIFIED, "Some checks have not started", detail)
    every = "The one check agrees" if total == 1 else f"All {total:,} checks agree"
    first = max((s.verified_from for s in statuses if s.verified_from), default=None)
    last = min((s.verified_through for s in statuses if s.verified_through), default=None)
    if first and last and (first := max(first, first_shown)) <= last:
        every += f" on every day from {first} through {last}"
    detail = f"{every}{', apart from accepted differences' * has_accepted}."
    if odd := states["warning"]:
        detail += f" {odd:,} {'has' if odd == 1 else 'have'} a day that looks odd."
    if depth := depth_words(one.depth for one in statuses):
        detail += f" Depth: {depth}."
    through = f" through {last:%B} {last.day}" if last else ""
    histories = [one.history for one in statuses if one.history]
    if short := sum(one is not HistoryCovered.ALL for one in histories):
        detail += f" History is not all compared in {short:,} check{'s' * (short != 1)}."
        return Headline("ok", f"The recent data is complete{through}", detail)
    detail += " All of history has been compared." * bool(histories)
    return Headline("ok", f"The data is complete{through}", detail)


def _overdue(tx: Transaction, service: Service, now: datetime) -> str | None:
    for timetable in service.config.timetables:
        # A later time makes up for one that was missed.
        owed = timetable.latest(now - OVERDUE)
        if not any(runs.has_run(tx, time) for time in (owed, timetable.latest(now))):
            return f"The run scheduled for {owed:%Y-%m-%d %H:%M} UTC has not finished"
    return None
