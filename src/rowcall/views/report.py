"""How reliable each check's days were over a period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from statistics import median

from rowcall.audit import incidents, trends
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY
from rowcall.core.results import TOTAL, Verdict
from rowcall.views.status import Watched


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


def report(
    tx: Transaction, chosen: Sequence[Watched], first: date, last: date, now: datetime
) -> list[CheckReport]:
    """A table that is counted whole has no days, and is left out."""
    dated = [one for one in chosen if one.check.has_days and not _is_counted_whole(one)]
    fates = _fates(tx, dated, first, last, now)
    times = incidents.times_to_heal(tx, [one.check.name for one in dated], first, last)
    reports = []
    for one in dated:
        own, took = fates[one.check.name], [t.total_seconds() for t in times[one.check.name]]
        reports.append(
            CheckReport(
                table=one.check.name,
                days=own.total(),
                **own,
                median_seconds_to_heal=round(median(took)) if took else None,
                longest_seconds_to_heal=round(max(took)) if took else None,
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
        due = _tally(trends.day_groups(tx, ids, since, end), "open")
        too_old = _tally(trends.day_groups(tx, ids, first, min(end, since - DAY)), "expired")
        for one in group:
            own = due[one.known.id]
            never = Counter(never_verified=(end - since).days + 1 - own.total())
            fates[one.check.name] = own + never + too_old[one.known.id]
    return fates


def _tally(groups: list[trends.DayGroup], if_differing: str) -> dict[int, Counter[str]]:
    fates: dict[int, Counter[str]] = defaultdict(Counter)
    for check_id, verdict, ever_differed, days in groups:
        if verdict is Verdict.ACCEPTED:
            fate = "accepted"
        elif verdict.is_settled:
            fate = "healed" if ever_differed else "right_first_time"
        else:
            fate = if_differing
        fates[check_id][fate] += days
    return fates


def _is_counted_whole(one: Watched) -> bool:
    total = one.dateless.get(TOTAL)
    return bool(one.check.found_as and total and total.is_verified)
