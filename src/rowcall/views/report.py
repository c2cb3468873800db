"""How reliable each check's days were over a period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from statistics import median

from rowcall.audit import incidents, trends
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY
from rowcall.core.results import TOTAL, Depth, Verdict
from rowcall.core.verification import verify
from rowcall.views.watched import Watched


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckReport:
    """Each closed day is in exactly one of the counts that follow `days`."""

    table: str
    days: int
    right_first_time: int = 0
    healed: int = 0
    accepted: int = 0
    open: int = 0
    expired: int = 0
    never_verified: int = 0
    median_seconds_to_heal: int | None
    longest_seconds_to_heal: int | None
    # The weakest depth of the days that are verified.
    depth: Depth | None


def report(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date, now: datetime
) -> list[CheckReport]:
    """Puts each day of each check under one fate. A table that is counted whole is left out."""
    dated = [one for one in chosen if one.check.has_days and not _is_counted_whole(one, now)]
    fates = _fates(tx, dated, first, last, now)
    times = incidents.times_to_heal(tx, [one.known.name for one in dated], first, last)
    reports = []
    for one in dated:
        own, took = fates[one.check.name], [t.total_seconds() for t in times[one.known.name]]
        last_closed = one.check.rules.calendar.last_closed(now)
        reports.append(
            CheckReport(
                table=one.check.name,
                days=own.total(),
                **own,
                median_seconds_to_heal=round(median(took)) if took else None,
                longest_seconds_to_heal=round(max(took)) if took else None,
                depth=one.days.depth_between(first, min(last, last_closed)),
            )
        )
    return reports


def _fates(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date, now: datetime
) -> dict[str, Counter[str]]:
    by_period = defaultdict(list)
    for one in chosen:
        rules = one.check.rules
        by_period[
            max(first, rules.first_day(now)), min(last, rules.calendar.last_closed(now))
        ].append(one)
    fates = {}
    for (since, end), group in by_period.items():
        ids = [one.known.id for one in group]
        redefined = {one.known.id for one in group if one.is_redefined}
        due = _tally(trends.day_groups(tx, ids, since, end), redefined, "open")
        too_old = _tally(
            trends.day_groups(tx, ids, first, min(end, since - DAY)), redefined, "expired"
        )
        for one in group:
            own = due[one.known.id]
            never = Counter(never_verified=(end - since).days + 1 - own.total())
            fates[one.check.name] = own + never + too_old[one.known.id]
    return fates


def _tally(
    groups: list[trends.DayGroup], redefined: set[int], if_unverified: str
) -> dict[int, Counter[str]]:
    fates: dict[int, Counter[str]] = defaultdict(Counter)
    for check_id, state, days in groups:
        verification = verify(state, is_redefined=check_id in redefined)
        if verification.verdict is Verdict.ACCEPTED:
            fate = "accepted"
        elif verification.is_verified:
            fate = "healed" if state.ever_differed else "right_first_time"
        else:
            fate = if_unverified
        fates[check_id][fate] += days
    return fates


def _is_counted_whole(one: Watched, now: datetime) -> bool:
    """A pattern's table that is missing on one side keeps its days, so that they show as missed."""
    return one.is_counted_whole and one.verify(TOTAL, one.dateless[TOTAL], now).is_verified
