"""Which days a run counts."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.days import DAY, DaySet, days_between
from rowcall.core.model.results import Verdict
from rowcall.core.model.rules import Rules
from rowcall.core.model.state import DayStates

# How far back a run makes up for days that no run has attempted.
CATCH_UP = 90 * DAY
# From this age on, a day that is failed or in error is counted weekly, and no longer nightly.
STALE_AFTER = 30 * DAY
WEEK = 7 * DAY
# History is compared by day from this date on. Earlier dates are placeholders at which calendars
# and column types end, so they are compared all together.
FIRST_PLAUSIBLE = date(1900, 1, 2)
LAST_PLAUSIBLE = date(2199, 12, 31)
FURTHEST_AHEAD = 366 * DAY


class DaySize(NamedTuple):
    """About how many rows a day had when it was last counted."""

    rows: int
    counted_at: datetime


def nightly_days(
    rules: Rules, attempted: DaySet, unresolved: DayStates, now: datetime, last: date = date.max
) -> list[date]:
    """Gives the days of a run without dates, up to `last`.

    `unresolved` has the days whose last attempt is pending, failed or in error, or that
    passed with later changes under way.
    """
    today = rules.calendar.day_of(now)
    newest = min(today - DAY, last)
    due = {
        *days_between(newest - (rules.lookback - 1) * DAY, newest),
        *_unresolved(rules, unresolved, today),
        *_skipped(attempted, today),
    }
    first = rules.first_day(now)
    return sorted(day for day in due if first <= day <= min(today, last))


def last_scheduled_day(rules: Rules, now: datetime) -> date:
    """Gives the last day that had ended by the latest scheduled time, and so has had its load."""
    return rules.calendar.last_closed(rules.timetable.latest(now))


def history_days(rules: Rules, now: datetime) -> tuple[date, date]:
    """Gives the first and the last day of history. The first is date.min if nothing limits it."""
    today = rules.calendar.day_of(now)
    reach = today - min(rules.sweep, today - date.min)
    return max(reach, rules.first_day(now)), today - (rules.lookback + 1) * DAY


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
    """Picks the unresolved days that are due tonight.

    All are, but for old failures and errors, which are due weekly. An old failure is still due at
    once if its counts have lapsed, or if its acceptance was taken back.
    """
    return [
        slot.day
        for slot, state in states.items()
        if slot.day
        and (
            today - slot.day < STALE_AFTER
            or not (state.last_error or state.verdict is Verdict.FAILED)
            or today - rules.calendar.day_of(state.checked_at) >= WEEK
            or (state.lapse and state.verdict is Verdict.FAILED)
            or (state.recount_at and not state.last_error)
        )
    ]


def _skipped(attempted: DaySet, today: date) -> list[date]:
    if not attempted:
        return []
    first = max(attempted.stretches[0][0], today - CATCH_UP)
    return [day for day in days_between(first, today - DAY) if day not in attempted]
