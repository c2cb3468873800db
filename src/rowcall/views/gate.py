"""Whether a day may be built on: the answer of `status --require`, and of a run by date."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from rowcall.audit import day_states
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, days_between
from rowcall.core.model.results import HISTORY, ExitCode, Slot, Verdict
from rowcall.core.model.state import DayStates
from rowcall.core.verification import NEVER_COUNTED, Verification, exit_code
from rowcall.views.depths import weakest_of
from rowcall.views.places import MovedConnection
from rowcall.views.watched import Watched

# Where several things keep a day closed, the one to name comes first.
ORDER = [Verdict.ERROR, Verdict.FAILED, None, *list(Verdict)[2:]]


class Gate(NamedTuple):
    exit_code: ExitCode
    # By check, the worst of what the gate has read, with the weakest depth if all is verified.
    checks: dict[str, Verification]
    # The checks whose `since` lies after the day, and that nobody asked for by name.
    left_out: list[str]
    # By check, the failed days of its lookback that `checks` does not show. They close the gate.
    recent_failures: dict[str, list[Slot]]
    # By check, the earlier failures that do not close it.
    older_failures: dict[str, list[Slot]]
    # The connections that lead elsewhere than was counted, and the checks that use them. What is
    # stored of those checks is about other databases, so it is not read.
    moved: list[MovedConnection]
    counted_elsewhere: list[str]


def gate(
    tx: Transaction,
    chosen: Sequence[Watched],
    named: Sequence[str],
    day: date,
    now: datetime,
    *,
    strict: bool,
    day_only: bool = False,
    moved: Sequence[MovedConnection] = (),
) -> Gate:
    left_out = []
    counted_elsewhere = []
    readable = []
    moved_names = {move.connection for move in moved}
    for watched in chosen:
        check = watched.check
        if check.has_days and day < watched.first_day(now) and check.name not in named:
            left_out.append(check.name)
        elif check.connections & moved_names:
            counted_elsewhere.append(check.name)
        else:
            readable.append(watched)

    read = verifications(tx, readable, day, day, now)
    worst = {name: _worst(own) for name, own in read.items()}
    recent_failures, older_failures = _other_failures(tx, readable, day, now, day_only=day_only)
    verdicts = [verification.verdict for own in read.values() for verification in own]
    if recent_failures:
        verdicts.append(Verdict.FAILED)
    if moved or not read:
        verdicts.append(NEVER_COUNTED.verdict)
    return Gate(
        exit_code=exit_code(verdicts, by_date=True, strict=strict),
        checks=worst,
        left_out=left_out,
        recent_failures=recent_failures,
        older_failures=older_failures,
        moved=list(moved),
        counted_elsewhere=counted_elsewhere,
    )


def _other_failures(
    tx: Transaction, chosen: Sequence[Watched], day: date, now: datetime, *, day_only: bool
) -> tuple[dict[str, list[Slot]], dict[str, list[Slot]]]:
    """Gives by check the failures up to this day that close the gate, and those that do not."""
    unresolved = day_states.unresolved(tx)
    recent: dict[str, list[Slot]] = {}
    older: dict[str, list[Slot]] = {}
    for watched in chosen:
        name = watched.check.name
        # Under a definition that no run has seen yet, the check is pending and not failed.
        looks_back = not day_only and not watched.is_redefined
        for slot, state in unresolved[watched.known.id].items():
            # The stored verdict outlasts a later error or lapse, until a count settles it.
            if state.verdict is not Verdict.FAILED:
                continue
            if slot == HISTORY:
                older.setdefault(name, []).append(slot)
            if slot.day is None or not watched.first_day(now) <= slot.day <= day:
                continue
            if slot.day == day and watched.verify(slot, state, now).verdict is Verdict.FAILED:
                continue  # The day's own answer says so already.
            if looks_back and (day - slot.day).days < watched.check.rules.lookback:
                recent.setdefault(name, []).append(slot)
            elif slot.day < day:
                older.setdefault(name, []).append(slot)
    return recent, older


def _worst(read: Sequence[Verification]) -> Verification:
    worst = min(read, key=lambda verification: ORDER.index(verification.verdict))
    worst = worst._replace(under_way=sum(own.under_way for own in read))
    if worst.is_verified and (weakest := weakest_of(read)):
        return worst._replace(depth=weakest.depth, column_count=weakest.column_count)
    return worst


def verifications(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date | None, now: datetime
) -> dict[str, list[Verification]]:
    """Gives, by check, everything that must be verified for these days to be.

    Without `last`, they run through each check's last closed day.
    """
    states = day_states.between(
        tx, [watched.known.id for watched in chosen], first, last or date.max
    )
    return {
        watched.check.name: [
            verification
            for day in _days(watched, first, last, now)
            for verification in _of_day(watched, day, states[watched.known.id], now)
        ]
        for watched in chosen
    }


def _days(watched: Watched, first: date, last: date | None, now: datetime) -> list[date]:
    """Leaves out the days before `since`, unless there are no others. A whole table needs one."""
    last = last or max(first, watched.check.rules.calendar.last_closed(now))
    return days_between(min(max(first, watched.first_day(now)), last), last)


def _of_day(watched: Watched, day: date, states: DayStates, now: datetime) -> list[Verification]:
    slot = Slot.of(day)
    total = watched.total
    own = (
        watched.verify(slot, states.get(slot), now)
        if day >= watched.first_day(now)
        else NEVER_COUNTED
    )
    is_covered = total is not None and _covers(watched, total.checked_at, day, now)
    if own.verdict is None and not is_covered:
        return [NEVER_COUNTED]
    dateless = [watched.verify(slot, state, now) for slot, state in watched.dateless.items()]
    return dateless if own.verdict is None and watched.is_counted_whole else [own, *dateless]


def _covers(watched: Watched, counted_at: datetime, day: date, now: datetime) -> bool:
    """A count of the whole table speaks for a day that had ended, and for today if made today."""
    calendar = watched.check.rules.calendar
    today = calendar.day_of(now)
    return day <= today and calendar.day_of(counted_at) >= min(day + DAY, today)
