"""From a request to the checks that will be counted, each with its days."""

import logging
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.actions.discovery import Found, discover
from rowcall.actions.places import MovedConnection, moves
from rowcall.actions.request import Request
from rowcall.audit import checks, day_states, places
from rowcall.audit.places import KnownPlace
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check, Config, Subject
from rowcall.connectors.connections import Connections
from rowcall.core.days import DaySet
from rowcall.core.due import DaySize, days_asked_for, lapsed_days, nightly_days
from rowcall.core.results import TOTAL
from rowcall.errors import CountError, UsageError
from rowcall.views.watched import Known, Watched, watched

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Past:
    """What planning needs from the audit."""

    watched: dict[str, Watched] = field(default_factory=dict)
    unresolved: day_states.ByCheck = field(default_factory=dict)
    # Only of the checks that have lapsed days.
    sizes: dict[int, dict[date, DaySize]] = field(default_factory=dict)

    @classmethod
    def read(cls, tx: Transaction, config: Config, now: datetime) -> "Past":
        found = {one.check.name: one for one in watched(tx, config)}
        lapsed = [w for w in found.values() if w.days.lapsed.between(w.first_day(now), date.max)]
        sizes = day_states.sizes(tx, [one.known.id for one in lapsed])
        return cls(found, day_states.unresolved(tx), sizes)


class Task(NamedTuple):
    check: Subject
    days: list[date]
    # Known before any counting, such as a pattern's failure to list the tables.
    error: CountError | None = None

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
    tasks = [Task(c, _days(c, request, past, now), found.errors.get(c.name)) for c in wanted]
    # An error of a pattern's own is retried until an attempt at it is stored.
    retried = (request.recount or {}).keys() - found.checks.keys()
    tasks += [Task(pattern, [], error) for pattern, error in found.blind if pattern.name in retried]
    left_out = {task.check.name: task.check for task in tasks if _is_too_early(task, request, now)}
    for name, check in left_out.items():
        words = f"{name} is counted since {check.rules.first_day(now)}"
        if request.start and (name in request.tables or len(left_out) == len(tasks)):
            raise UsageError(f"Nothing to count on these days: {words}")
        if request.recount is None:
            log.warning("Left out: %s", words)
    return [task for task in tasks if task.check.name not in left_out]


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
    if not (one := past.watched.get(check.name)):
        return nightly_days(rules, DaySet(), {}, now)
    due = nightly_days(rules, one.days.attempted, past.unresolved.get(one.known.id, {}), now)
    if TOTAL in one.dateless:
        # A table that is missing on one side has no old days to count.
        return due
    turn = lapsed_days(rules, one.days.lapsed, past.sizes.get(one.known.id, {}), now)
    return sorted({*due, *turn})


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
        found = discover(config, self.known, connections, request.tables)
        tasks = plan(found, request, self.past, now)
        connections.expect(task.check for task in tasks if isinstance(task.check, Check))
        return tasks
