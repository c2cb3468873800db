"""From a request to the checks that will be counted, each with its days."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.actions.discovery import Found, discover
from rowcall.actions.request import Request
from rowcall.audit import checks, day_states, decisions, places
from rowcall.audit.places import KnownPlace
from rowcall.audit.runs import Trigger
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check, Config, Subject, TableName
from rowcall.connectors.connections import Connections
from rowcall.core.days import DAY, DaySet
from rowcall.core.due import (
    WEEK,
    DaySize,
    days_asked_for,
    history_days,
    lapsed_days,
    last_scheduled_day,
    nightly_days,
)
from rowcall.core.model.decisions import Decision
from rowcall.core.model.likeness import Alike
from rowcall.core.model.results import HISTORY, Slot
from rowcall.core.model.state import coverage_of
from rowcall.core.verification import verify
from rowcall.errors import CountError, UsageError
from rowcall.measure.diff.rereading import Unsettled
from rowcall.measure.history.sweep import HistoryPlan
from rowcall.views.places import MovedConnection, moves
from rowcall.views.watched import Known, Watched, watched

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Past:
    """What planning needs from the audit."""

    watched: dict[str, Watched] = field(default_factory=dict)
    unresolved: day_states.ByCheck = field(default_factory=dict)
    # Only of the checks that have lapsed days.
    sizes: dict[int, dict[date, DaySize]] = field(default_factory=dict)
    history: day_states.ByCheck = field(default_factory=dict)
    accepted: dict[int, set[date]] = field(default_factory=dict)
    # By check, its last mute if that has ended lately or is in force.
    mutes: dict[str, Decision] = field(default_factory=dict)
    awaited_rows: dict[int, dict[Slot, set[int]]] = field(default_factory=dict)
    alike: dict[int, Alike] = field(default_factory=dict)
    count_times: dict[int, dict[date, datetime]] = field(default_factory=dict)

    @classmethod
    def read(cls, tx: Transaction, config: Config, now: datetime) -> "Past":
        found = {check.check.name: check for check in watched(tx, config)}
        lapsed = [
            check
            for check in found.values()
            if check.days.lapsed.between(check.first_day(now), date.max)
        ]
        sizes = day_states.sizes(tx, [check.known.id for check in lapsed])
        history = day_states.at(tx, [check.known.id for check in found.values()], [HISTORY])
        accepted = day_states.accepted_days(tx)
        mutes = decisions.mutes(tx, now - WEEK)
        unresolved = day_states.unresolved(tx)
        awaited_rows = day_states.awaited_rows(tx)
        alike = checks.alike(tx, [check.known for check in found.values()])
        count_times = _counted_since_history(tx, found.values(), history)
        return cls(
            found, unresolved, sizes, history, accepted, mutes, awaited_rows, alike, count_times
        )


def _counted_since_history(
    tx: Transaction, watched_checks: Iterable[Watched], history: day_states.ByCheck
) -> dict[int, dict[date, datetime]]:
    """Finds the days that were counted after history saw them. Only purged ones need that."""
    purging = [check.known.id for check in watched_checks if check.check.rules.retention]
    coverages = (history[own][HISTORY].coverage for own in purging if own in history)
    pieces = (piece for coverage in coverages if coverage for piece in coverage.pieces)
    oldest = min((piece.at for piece in pieces if piece.at), default=None)
    counted = day_states.sizes(tx, purging, counted_after=oldest) if oldest else {}
    return {
        check_id: {day: counted_at for day, (_, counted_at) in days.items()}
        for check_id, days in counted.items()
    }


class Task(NamedTuple):
    check: Subject
    days: list[date]
    # An error that is known before any counting, such as a pattern's failure to list its tables.
    error: CountError | None = None
    is_by_date: bool = False
    # Set if this run is to compare a turn of its history.
    history: HistoryPlan | None = None
    # Its days, its whole table or its undated rows, if they were last seen to differ.
    unsettled: Mapping[Slot, Collection[int]] = {}
    # By connection, the tables of all the file's checks.
    tables: Mapping[str, Sequence[TableName]] = {}
    # If its days include the open one, and `max_lag` has it judged: up to when.
    open_until: datetime | None = None

    @property
    def open_day(self) -> date | None:
        return self.open_until and self.check.rules.calendar.day_of(self.open_until)

    def countable(self) -> Check:
        """Gives the check, or raises what is already known to keep it from being counted."""
        if self.error:
            raise self.error
        assert isinstance(self.check, Check), "a pattern is a task only with an error"
        return self.check


def plan(found: Found, request: Request, past: Past, now: datetime) -> list[Task]:
    wanted = [
        check
        for name, check in found.checks.items()
        # Retrying a pattern that could not list its tables is what first finds them.
        if request.recount is None or name in request.recount or name in found.new
    ]
    tasks = [_task(check, found, request, past, now) for check in wanted]
    # An error of a pattern's own is retried until an attempt at it is stored.
    retried = (request.recount or {}).keys() - found.checks.keys()
    tasks += [Task(pattern, [], error) for pattern, error in found.blind if pattern.name in retried]
    left_out = {task.check.name: task.check for task in tasks if _is_too_early(task, request, now)}
    for name, check in left_out.items():
        words = f"{name} is counted since {check.rules.first_day(now)}"
        if request.start and (name in request.selection.names or len(left_out) == len(tasks)):
            raise UsageError(f"Nothing to count on these days: {words}")
        if request.recount is None:
            log.warning("Left out: %s", words)
    return [task for task in tasks if task.check.name not in left_out]


def _task(check: Subject, found: Found, request: Request, past: Past, now: datetime) -> Task:
    days = _days(check, request, past, now)
    today = check.rules.calendar.day_of(now)
    open_until = check.rules.open_until(now) if check.has_days else None
    if open_until and not request.start and check.name not in (request.recount or ()):
        days = sorted({*days, today})
    return Task(
        check,
        days,
        error=found.errors.get(check.name),
        is_by_date=request.start is not None,
        history=_history(check, request, past),
        unsettled=_unsettled(check, past),
        tables=found.tables,
        open_until=open_until if today in days else None,
    )


def _is_too_early(task: Task, request: Request, now: datetime) -> bool:
    if request.start:
        return task.check.has_days and not task.days
    return not task.check.has_started(now)


def _days(check: Subject, request: Request, past: Past, now: datetime) -> list[date]:
    rules = check.rules
    if not check.has_days:
        return []
    if request.recount and check.name in request.recount:
        return sorted(day for day in request.recount[check.name] if day >= rules.first_day(now))
    if request.start:
        return days_asked_for(rules, request.start, request.end, now)
    # A scheduled run that starts late leaves out the days that have ended since its time. They
    # belong to the next one, which comes after their load.
    is_scheduled = request.trigger in (Trigger.SCHEDULE, Trigger.RECOUNT)
    last = last_scheduled_day(rules, now) if is_scheduled else date.max
    watched_check = past.watched.get(check.name)
    if not watched_check:
        return nightly_days(rules, DaySet(), {}, now, last)
    unresolved = past.unresolved.get(watched_check.known.id, {})
    due = nightly_days(rules, watched_check.counted, unresolved, now, last)
    if (mute := past.mutes.get(watched_check.known.name)) and mute.until and mute.until <= now:
        # Only a count announces a failure, so each that has outlasted a mute is due, however old.
        untold = (
            slot.day
            for slot, state in unresolved.items()
            if slot.day and state.checked_at < mute.until
        )
        due = sorted({*due, *(day for day in untold if rules.first_day(now) <= day <= last)})
    if watched_check.total:
        # A table that is missing on one side has no old days to count.
        return due
    lapsed = watched_check.days.lapsed
    if _is_swept(check) and lapsed:
        # History counts the lapsed days that it reaches.
        first, _ = history_days(rules, now)
        lapsed = lapsed.between(date.min, first - DAY) if first > date.min else DaySet()
    sizes = past.sizes.get(watched_check.known.id, {})
    return sorted({*due, *lapsed_days(rules, lapsed, sizes, now)})


def _unsettled(check: Subject, past: Past) -> Unsettled:
    if check.name not in past.watched:
        return {}
    check_id = past.watched[check.name].known.id
    awaited = past.awaited_rows.get(check_id, {})
    return {
        slot: awaited.get(slot, ())
        for slot, state in past.unresolved.get(check_id, {}).items()
        if state.has_counts and not state.last_error
    }


def _is_swept(check: Subject) -> bool:
    return check.has_days and bool(check.rules.sweep)


def _history(check: Subject, request: Request, past: Past) -> HistoryPlan | None:
    if request.start or request.recount is not None or not _is_swept(check):
        return None
    watched_check = past.watched.get(check.name)
    if not watched_check:
        return HistoryPlan()
    state = past.history.get(watched_check.known.id, {}).get(HISTORY)
    own = {slot.day for slot in past.unresolved.get(watched_check.known.id, {}) if slot.day}
    own |= past.accepted.get(watched_check.known.id, set())
    return HistoryPlan(
        coverage_of(state, watched_check.known.definition, past.alike[watched_check.known.id]),
        is_open=state is not None and state.current is not None and not verify(state).is_verified,
        own=DaySet.of((day, day) for day in own),
        attempted=watched_check.days.attempted,
        lapsed=watched_check.days.lapsed,
        counted_from=next(iter(watched_check.counted), None),
        count_times=past.count_times.get(watched_check.known.id, {}),
    )


@dataclass(frozen=True)
class Rehearsal:
    """Plans a run as the audit stands, and changes nothing there."""

    known: Known = field(default_factory=dict)
    places: dict[str, KnownPlace] = field(default_factory=dict)
    past: Past = field(default_factory=Past)

    @classmethod
    def read(cls, tx: Transaction, config: Config, now: datetime) -> "Rehearsal":
        return cls(checks.known(tx), places.known(tx), Past.read(tx, config, now))

    def moves(self, config: Config) -> list[MovedConnection]:
        return moves(config, self.places)

    def tasks(
        self, config: Config, request: Request, connections: Connections, now: datetime
    ) -> list[Task]:
        found = discover(config, self.known, connections, request)
        tasks = plan(found, request, self.past, now)
        connections.expect(task.check for task in tasks if isinstance(task.check, Check))
        return tasks
