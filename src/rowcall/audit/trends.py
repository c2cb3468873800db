"""Sums over many current results, which the audit database adds up itself."""

import json
from collections.abc import Collection
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit.results import IS_CURRENT
from rowcall.audit.schema import day_states, results
from rowcall.audit.store import Transaction
from rowcall.core.model.results import TOTAL, Verdict

SOURCE = results.c.source_count
TARGET = results.c.warehouse_count
SUMS = (
    sa.func.sum(SOURCE),
    sa.func.sum(TARGET),
    sa.func.sum(sa.case((TARGET < SOURCE, SOURCE - TARGET), else_=0)),
)


class DayTotal(NamedTuple):
    source: int
    target: int
    # The rows that its short segments lack. Others may have as many too many.
    short: int

    @property
    def over(self) -> int:
        return self.target - self.source + self.short


class SegmentTotal(NamedTuple):
    segment: dict[str, str | None]
    source: int
    target: int
    days: int
    failed_days: int


class WholeCount(NamedTuple):
    """One attempt at a whole table."""

    attempt: int
    at: datetime
    verdict: Verdict
    total: DayTotal | None


def _of_days(check_ids: Collection[int], first: date, last: date) -> list[sa.ColumnElement[bool]]:
    return [day_states.c.check_id.in_(check_ids), day_states.c.slot.between(str(first), str(last))]


def _current(*columns: sa.ColumnElement[Any]) -> "sa.Select[*tuple[Any, ...]]":
    return sa.select(*columns).join_from(day_states, results, IS_CURRENT).where(SOURCE.is_not(None))


def by_day(tx: Transaction, check_id: int, first: date, last: date) -> dict[date, DayTotal]:
    query = _current(results.c.slot, *SUMS).where(*_of_days([check_id], first, last))
    rows = tx.db.execute(query.group_by(results.c.slot))
    return {date.fromisoformat(day): DayTotal(*map(int, sums)) for day, *sums in rows}


def of_whole_table(tx: Transaction, check_id: int, since: datetime) -> list[WholeCount]:
    """Adds up each attempt at a whole table since then, the oldest first."""
    rank = sa.case({verdict.value: verdict.rank for verdict in Verdict}, value=results.c.verdict)
    query = sa.select(
        results.c.attempt, sa.func.max(results.c.checked_at), sa.func.min(rank), *SUMS
    )
    own = (
        results.c.check_id == check_id,
        results.c.slot == str(TOTAL),
        results.c.checked_at >= since,
    )
    rows = tx.db.execute(query.where(*own).group_by(results.c.attempt).order_by(results.c.attempt))
    verdicts = list(Verdict)
    return [
        WholeCount(
            attempt, at, verdicts[worst], None if None in sums else DayTotal(*map(int, sums))
        )
        for attempt, at, worst, *sums in rows
    ]


def by_segment(
    tx: Transaction, check_id: int, days: tuple[date, date] | None
) -> list[SegmentTotal]:
    """Adds up each segment of these days or of the whole table, the most often failed first."""
    failed = sa.func.sum(sa.case((results.c.verdict == Verdict.FAILED.value, 1), else_=0))
    whole = day_states.c.check_id == check_id, day_states.c.slot == str(TOTAL)
    query = (
        _current(sa.func.min(results.c.segment), *SUMS[:2], sa.func.count(), failed)
        .where(results.c.segment.is_not(None), *(_of_days([check_id], *days) if days else whole))
        .group_by(results.c.segment_hash)
        .order_by(failed.desc(), SUMS[0].desc(), results.c.segment_hash)
    )
    rows = tx.db.execute(query)
    return [SegmentTotal(json.loads(segment), *map(int, numbers)) for segment, *numbers in rows]


def remarkable(
    tx: Transaction, check_ids: Collection[int], first: date, last: date
) -> set[tuple[int, Verdict]]:
    """Finds which checks have a day with a warning, and which an accepted one."""
    wanted = day_states.c.verdict.in_([Verdict.WARNING.value, Verdict.ACCEPTED.value])
    query = sa.select(day_states.c.check_id, day_states.c.verdict).distinct()
    rows = tx.db.execute(query.where(*_of_days(check_ids, first, last), wanted))
    return {(check_id, Verdict(verdict)) for check_id, verdict in rows}
