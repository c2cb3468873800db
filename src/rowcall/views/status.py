"""Where each check stands, from the audit alone."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise

from rowcall.arguments import choose, matching
from rowcall.audit import checks, day_states, events, incidents
from rowcall.audit.checks import KnownCheck
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check, Config
from rowcall.core.days import DAY, DaySet
from rowcall.core.due import CATCH_UP
from rowcall.core.incidents import Event, Incident
from rowcall.core.results import TOTAL, UNDATED, ExitCode, Scope, Slot, Verdict, exit_code, worst
from rowcall.core.state import DayState
from rowcall.views.watched import remembered, stand_in

DayStates = Mapping[Slot, DayState]


@dataclass(frozen=True, slots=True)
class Watched:
    check: Check
    known: KnownCheck
    # Those without a date that still apply.
    dateless: DayStates


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckStatus:
    table: str
    # The worst of what is open. None if nothing is, but the check is behind or was never counted.
    verdict: Verdict | None
    # Every day from one through the other was counted, and agrees or was accepted.
    verified_from: date | None
    verified_through: date | None
    # Of a table that is counted whole.
    verified_at: datetime | None
    # Days that no run has got to: skipped ones, and those that ended by the last scheduled time.
    days_behind: int
    failed: list[str]
    pending: list[str]
    errors: list[str]
    open_incidents: int
    last_error: str | None
    unsent_alerts: int


def watched(tx: Transaction, config: Config, asked: Sequence[str] = ()) -> list[Watched]:
    """The checks of the file. A pattern that has yet to list its tables stands in for them."""
    known = checks.known(tx)
    in_file = remembered(config, known)
    dateless = day_states.at(tx, [known[n].id for n in in_file if n in known], (TOTAL, UNDATED))

    def watch(check: Check) -> Watched:
        record = known.get(check.name, KnownCheck(name=check.name))
        live = {slot: one for slot, one in dateless[record.id].items() if one.current}
        return Watched(check, record, live)

    found = {name: watch(check) for name, check in in_file.items()}
    for pattern in config.patterns:
        own = found.pop(pattern.name, None) or watch(stand_in(pattern))
        if own.dateless or own.known.found_as or not own.known.id:
            found[pattern.name] = own
    for name in asked:
        if not matching(found, name) and (expected := config.check_named(name)):
            found[name] = watch(expected)
    return [found[name] for name in choose(found, asked)]


def status(
    tx: Transaction, config: Config, chosen: Sequence[Watched], now: datetime
) -> list[CheckStatus]:
    unresolved, scheduled = (
        day_states.unresolved(tx),
        config.schedule.latest(now, config.calendar.zone),
    )
    open_incidents = _per_check(incidents.still_open(tx))
    unsent = _per_check([one.event for one in events.unsent(tx)])
    found = []
    for one in chosen:
        first = one.check.rules.first_day(now) if one.check.has_days else date.max
        slots = sorted(unresolved[one.known.id].items(), key=lambda item: str(item[0]))
        still_open = {slot: standing for slot, standing in slots if (slot.day or first) >= first}
        behind = _days_behind(one, scheduled) + _days_skipped(one, first, now)
        found.append(_status(one, still_open, behind, open_incidents(one.check), unsent(one.check)))
    return found


def _per_check(things: Sequence[Incident | Event]) -> Callable[[Check], int]:
    """Counts those of the check, and those of its connections."""
    by_table = Counter(thing.table for thing in things)
    by_connection = Counter(thing.connection for thing in things)
    return lambda check: (
        by_table[check.name]
        + sum(by_connection[name] for name in {side.connection for side in check.sides})
    )


def _days_behind(one: Watched, scheduled: datetime) -> int:
    calendar, covered = (
        one.check.rules.calendar,
        [last for _, last in one.known.attempted.stretches],
    )
    if TOTAL in one.dateless:
        covered.append(calendar.last_closed(one.dateless[TOTAL].checked_at))
    return max(0, (calendar.last_closed(scheduled) - max(covered)).days) if covered else 0


def _days_skipped(one: Watched, first: date, now: datetime) -> int:
    """Those between counted days, as far back as a run would catch up on them."""
    if not one.check.has_days or TOTAL in one.dateless:
        return 0
    first = max(first, one.check.rules.calendar.day_of(now) - CATCH_UP)
    return sum(
        max(0, (resumed - max(stopped + DAY, first)).days)
        for (_, stopped), (resumed, _) in pairwise(one.known.attempted.stretches)
    )


def _status(
    one: Watched, still_open: DayStates, behind: int, open_incidents: int, unsent: int
) -> CheckStatus:
    first_open = min((slot.day for slot in still_open if slot.day), default=date.max)
    verified_from, verified_through = _stretch_before(one.known.verified, first_open)
    total = one.dateless.get(TOTAL)
    verdicts = [standing.latest_verdict for standing in still_open.values()]
    if not behind and (verified_from or (total and total.is_verified)):
        verdicts.append(total.verdict if total else Verdict.OK)
    errored = [standing for standing in still_open.values() if standing.last_error]
    return CheckStatus(
        table=one.check.name,
        verdict=worst(filter(None, verdicts)) if verdicts else None,
        verified_from=verified_from,
        verified_through=verified_through,
        verified_at=total.checked_at if total and total.is_verified else None,
        days_behind=behind,
        failed=[str(slot) for slot, s in still_open.items() if s.verdict is Verdict.FAILED],
        pending=[str(slot) for slot, s in still_open.items() if s.verdict is Verdict.PENDING],
        errors=[str(slot) for slot, s in still_open.items() if s.last_error],
        open_incidents=open_incidents,
        last_error=max(errored, key=lambda s: s.checked_at).last_error if errored else None,
        unsent_alerts=unsent,
    )


def _stretch_before(verified: DaySet, first_open: date) -> tuple[date | None, date | None]:
    """Readers take `through` as a watermark, so it stops short of a day that is open."""
    earlier = [stretch for stretch in verified.stretches if stretch[1] < first_open]
    return earlier[-1] if earlier else (None, None)


def required(
    tx: Transaction, chosen: Sequence[Watched], day: date, now: datetime, *, strict: bool
) -> tuple[ExitCode, dict[str, Verdict | None]]:
    """What `run --date` came to, and each check's verdict: None if it never ran for the day."""
    due = [w for w in chosen if not w.check.has_days or day >= w.check.rules.first_day(now)]
    of_day = day_states.at(tx, [one.known.id for one in due], [Slot.of(day)])
    seen = {w.check.name: _verdicts(w, day, of_day[w.known.id], now) for w in due}
    code = exit_code([pair for own in seen.values() for pair in own], by_date=True, strict=strict)
    if code is ExitCode.OK and not (seen and all(seen.values())):
        code = ExitCode.PENDING
    by_check = {name: worst(v for _, v in own) if own else None for name, own in seen.items()}
    return code, by_check


def _verdicts(
    one: Watched, day: date, of_day: DayStates, now: datetime
) -> list[tuple[Scope, Verdict]]:
    calendar = one.check.rules.calendar
    counted = {slot.scope: standing.latest_verdict for slot, standing in of_day.items()}
    # A count of the whole table vouches for a day only if it came after that day.
    today = calendar.day_of(now)
    late_enough = calendar.start_of(today) if day == today else calendar.end_of(day)
    total = one.dateless.get(TOTAL)
    if total and (any(counted.values()) or total.checked_at >= late_enough):
        counted[Scope.TOTAL] = total.latest_verdict
    if any(counted.values()) and UNDATED in one.dateless:
        counted[Scope.UNDATED] = one.dateless[UNDATED].verdict
    return [(scope, verdict) for scope, verdict in counted.items() if verdict]
