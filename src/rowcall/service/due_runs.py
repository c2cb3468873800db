"""Which run the service owes now, by the checks' schedules and what the audit holds.

None is owed for the sake of checks that it would leave out, which `left_out` names.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import date, datetime

from rowcall.actions.request import Request
from rowcall.audit import checks, day_states, decisions, places, runs
from rowcall.audit.runs import Trigger
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config, Subject
from rowcall.core.due import last_scheduled_day
from rowcall.core.model.state import DayStates
from rowcall.views.places import moves
from rowcall.views.watched import in_file, record_of


def at_another_place(tx: Transaction, config: Config) -> set[str]:
    """Names the checks of which a connection leads to another database."""
    moved = {move.connection for move in moves(config, places.known(tx))}
    subjects = in_file(config, checks.known(tx)) if moved else {}
    return {name for name, check in subjects.items() if check.connections & moved}


def scheduled(
    tx: Transaction, config: Config, left_out: Collection[str], now: datetime
) -> Request | None:
    """Gives the run of the oldest scheduled time that nobody has run.

    Of each schedule only the latest time is owed. The end of a mute counts as a scheduled time for
    its checks.
    """
    timetables = defaultdict(set)
    unmuted = defaultdict(set)
    for timetable in config.timetables:
        timetables[timetable.latest(now)].add(timetable)
    for name, mute in decisions.mutes(tx, min(timetables)).items():
        if mute.until and mute.until <= now:
            check = config.check_named(config.present_name(name))
            if check and check.rules.timetable.latest(now) < mute.until:
                unmuted[mute.until].add(check.name)
    for time in sorted({*timetables, *unmuted}):
        # A run that left checks out is repeated once none would be.
        if not runs.has_run(tx, time, even_if_refused=bool(left_out)):
            return Request(
                trigger=Trigger.SCHEDULE,
                scheduled_for=time,
                timetables=timetables[time],
                unmuted=unmuted[time],
            )
    return None


def recount(
    tx: Transaction, config: Config, left_out: Collection[str], now: datetime
) -> Request | None:
    """Gives the run of the days whose grace or pause is over."""
    waiting = day_states.to_recount(tx, now)
    if not waiting:
        return None
    known = checks.known(tx)
    due = {}
    subjects = in_file(config, known)
    for name, check in subjects.items():
        states = waiting.get(record_of(check, known, subjects).id)
        if states and check.has_started(now) and name not in left_out:
            days = _countable(check, states, now)
            if days or any(slot.day is None for slot in states):
                due[name] = days
    return Request(trigger=Trigger.RECOUNT, recount=due) if due else None


def _countable(check: Subject, states: DayStates, now: datetime) -> list[date]:
    """Keeps the days that have had their load, and the open one if `max_lag` has it judged."""
    rules = check.rules
    first = rules.first_day(now) if check.has_days else date.max
    last = last_scheduled_day(rules, now)
    today = rules.calendar.day_of(now) if rules.open_until(now) else None
    days = (slot.day for slot in states if slot.day)
    return [day for day in days if day >= first and (day <= last or day == today)]
