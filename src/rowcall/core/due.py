"""Which days a run counts."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.days import DAY, DaySet, days_between
from rowcall.core.results import Verdict
from rowcall.core.rules import Rules
from rowcall.core.state import DayStates

CATCH_UP = 90 * DAY
STALE_AFTER = 30 * DAY
WEEK = 7 * DAY


class DaySize(NamedTuple):
    """About how many rows a day had when it was last counted."""

    rows: int
    counted_at: datetime


def nightly_days(
    rules: Rules, attempted: DaySet, unresolved: DayStates, now: datetime
) -> list[date]:
    """Gives the days of a run without dates.

    `unresolved` has the days whose last attempt is pending, failed or in error.
    """
    today = rules.calendar.day_of(now)
    due = {
        *days_between(today - rules.lookback * DAY, today - DAY),
        *_unresolved(rules, unresolved, today),
        *_skipped(attempted, today),
        *_swept(rules, today),
    }
    first = rules.first_day(now)
    return sorted(day for day in due if first <= day <= today)


def lapsed_days(
    rules: Rules, lapsed: DaySet, sizes: Mapping[date, DaySize], now: datetime
) -> list[date]:
    """Gives today's turn of the days before the lookback whose counts no longer vouch.

    The newest go first, until they and the old days that were counted earlier today hold
    `sweep_rows` rows.
    """
    today = rules.calendar.day_of(now)
    last = today - (rules.lookback + 1) * DAY
    room = rules.sweep_rows - sum(
        size.rows
        for day, size in sizes.items()
        if day <= last and rules.calendar.day_of(size.counted_at) == today and day not in lapsed
    )
    turn = []
    for day in sorted(lapsed.between(rules.first_day(now), last), reverse=True):
        if room <= 0:
            break
        turn.append(day)
        room -= sizes[day].rows
    return turn


def days_asked_for(rules: Rules, first: date, last: date | None, now: datetime) -> list[date]:
    last = last or max(first, rules.calendar.last_closed(now))
    return days_between(max(first, rules.first_day(now)), last)


def _unresolved(rules: Rules, states: DayStates, today: date) -> list[date]:
    """Open days are due nightly, and weekly once old. A new definition may settle one at once."""
    return [
        slot.day
        for slot, state in states.items()
        if slot.day
        and (
            today - slot.day < STALE_AFTER
            or today - rules.calendar.day_of(state.checked_at) >= WEEK
            or (state.lapse and state.verdict is Verdict.FAILED)
        )
    ]


def _skipped(attempted: DaySet, today: date) -> list[date]:
    if not attempted:
        return []
    first = max(attempted.stretches[0][0], today - CATCH_UP)
    return [day for day in days_between(first, today - DAY) if day not in attempted]


def _swept(rules: Rules, today: date) -> list[date]:
    """Each day has a turn once a week, and its last on the night it is `sweep` old."""
    oldest = rules.sweep.days if rules.sweep else 0
    return [today - age * DAY for age in range(oldest, 0, -WEEK.days)]
