"""Whether a day may be built on: the answer of `status --require`, and of a run by date."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from rowcall.audit import day_states
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, days_between
from rowcall.core.model.results import ExitCode, Slot, Verdict
from rowcall.core.model.state import DayStates
from rowcall.core.verification import NEVER_COUNTED, Verification, exit_code
from rowcall.views.depths import weakest
from rowcall.views.watched import Watched

# Where several things keep a day closed, the one to name comes first.
ORDER = [Verdict.ERROR, Verdict.FAILED, None, *list(Verdict)[2:]]


class Gate(NamedTuple):
    exit_code: ExitCode
    # By check, the worst of what the gate has read, with the weakest depth if all is verified.
    checks: dict[str, Verification]
    # The checks whose `since` lies after the day, and that nobody asked for by name.
    left_out: list[str]


def gate(
    tx: Transaction,
    chosen: Sequence[Watched],
    named: Sequence[str],
    day: date,
    now: datetime,
    *,
    strict: bool,
) -> Gate:
    left_out = [
        one.check.name
        for one in chosen
        if one.check.has_days and day < one.first_day(now) and one.check.name not in named
    ]
    read = verifications(tx, [w for w in chosen if w.check.name not in left_out], day, day, now)
    verdicts = [one.verdict for own in read.values() for one in own] or [None]
    worst = {name: _worst(own) for name, own in read.items()}
    return Gate(exit_code(verdicts, by_date=True, strict=strict), worst, left_out)


def _worst(read: Sequence[Verification]) -> Verification:
    worst = min(read, key=lambda one: ORDER.index(one.verdict))
    return worst._replace(depth=weakest(one.depth for one in read)) if worst.is_verified else worst


def verifications(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date | None, now: datetime
) -> dict[str, list[Verification]]:
    """Gives, by check, everything that must be verified for these days to be.

    Without `last`, they run through each check's last closed day.
    """
    states = day_states.between(tx, [one.known.id for one in chosen], first, last or date.max)
    return {
        one.check.name: [
            verification
            for day in _days(one, first, last, now)
            for verification in _of_day(one, day, states[one.known.id], now)
        ]
        for one in chosen
    }


def _days(one: Watched, first: date, last: date | None, now: datetime) -> list[date]:
    """Leaves out the days before `since`, unless there are no others. A whole table needs one."""
    last = last or max(first, one.check.rules.calendar.last_closed(now))
    return days_between(min(max(first, one.first_day(now)), last), last)


def _of_day(one: Watched, day: date, states: DayStates, now: datetime) -> list[Verification]:
    slot, total = Slot.of(day), one.total
    own = one.verify(slot, states.get(slot), now) if day >= one.first_day(now) else NEVER_COUNTED
    is_covered = total is not None and _covers(one, total.checked_at, day, now)
    if own.verdict is None and not is_covered:
        return [NEVER_COUNTED]
    dateless = [one.verify(slot, state, now) for slot, state in one.dateless.items()]
    return dateless if own.verdict is None and one.is_counted_whole else [own, *dateless]


def _covers(one: Watched, counted_at: datetime, day: date, now: datetime) -> bool:
    """A count of the whole table speaks for a day that had ended, and for today if made today."""
    calendar = one.check.rules.calendar
    today = calendar.day_of(now)
    return day <= today and calendar.day_of(counted_at) >= min(day + DAY, today)
