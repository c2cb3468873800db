"""From a request to the checks that will be counted, each with its days."""

import logging
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.actions.discovery import discover
from rowcall.actions.request import Request
from rowcall.audit import checks, day_states
from rowcall.audit.checks import KnownCheck
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check, Config
from rowcall.connectors.connections import Connections
from rowcall.core.days import DaySet
from rowcall.core.due import days_asked_for, nightly_days
from rowcall.errors import CountError, UsageError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Past:
    """What planning needs from the audit."""

    known: dict[str, KnownCheck] = field(default_factory=dict)
    unresolved: day_states.ByCheck = field(default_factory=dict)

    @classmethod
    def read(cls, tx: Transaction) -> "Past":
        return cls(checks.known(tx), day_states.unresolved(tx))


class Task(NamedTuple):
    check: Check
    days: list[date]
    # Known before any counting, such as a pattern's failure to list the tables.
    error: CountError | None = None


class Plan(NamedTuple):
    tasks: list[Task]
    working_patterns: list[Check]
    found_by_patterns: list[Check]


def plan(
    config: Config, request: Request, past: Past, connections: Connections, now: datetime
) -> Plan:
    found = discover(config, past.known, connections, request.tables)
    wanted = [c for c in found.checks.values() if _is_wanted(c, request, past)]
    tasks = [Task(c, _days(c, request, past, now), found.errors.get(c.name)) for c in wanted]
    if request.start:
        tasks = _without_days_before_since(tasks, request, now)
    elif request.recount is None:
        _note_left_out(tasks, now)
    connections.expect(task.check for task in tasks)
    return Plan(tasks, found.working, found.by_patterns)


def _is_wanted(check: Check, request: Request, past: Past) -> bool:
    if request.recount is None or check.name in request.recount:
        return True
    # Retrying a pattern that could not list its tables is what first finds them.
    return check.found_as is not None and check.name not in past.known


def _days(check: Check, request: Request, past: Past, now: datetime) -> list[date]:
    if not check.has_days:
        return []
    if request.recount and check.name in request.recount:
        return sorted(d for d in request.recount[check.name] if d >= check.rules.first_day(now))
    if request.start:
        return days_asked_for(check.rules, request.start, request.end, now)
    known = past.known.get(check.name)
    unresolved = past.unresolved.get(known.id, {}) if known else {}
    attempts = {slot.day: standing.checked_at for slot, standing in unresolved.items() if slot.day}
    return nightly_days(check.rules, known.attempted if known else DaySet(), attempts, now)


def _without_days_before_since(tasks: list[Task], request: Request, now: datetime) -> list[Task]:
    left = [task for task in tasks if task.days or not task.check.has_days]
    for check, days, _ in tasks:
        if check.has_days and not days and (not left or check.name in request.tables):
            since = check.rules.first_day(now)
            raise UsageError(
                f"Nothing to count on these days: {check.name} is counted since {since}"
            )
    _note_left_out(tasks, now)
    return left


def _note_left_out(tasks: list[Task], now: datetime) -> None:
    for check, days, _ in tasks:
        if check.has_days and not days:
            log.warning("Left out: %s is counted since %s", check.name, check.rules.first_day(now))
