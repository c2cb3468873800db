"""Sums over many current results, which the audit database adds up itself."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit.results import IS_CURRENT
from rowcall.audit.schema import day_states, results
from rowcall.audit.store import Transaction
from rowcall.core.results import Verdict
from rowcall.core.state import DayState

MOST_LOOKUPS = 50_000
# The days of a group have no one time at which they were counted.
PLAINLY_OK = DayState(checked_at=datetime.min.replace(tzinfo=UTC), verdict=Verdict.OK)


class DayTotal(NamedTuple):
    source: int
    target: int


class SegmentTotal(NamedTuple):
    segment: dict[str, str | None]
    source: int
    target: int
    days: int
    failed_days: int


class DayGroup(NamedTuple):
    """Some days of one check that stand alike."""

    check_id: int
    state: DayState
    days: int


def _of_days(check_ids: Collection[int], first: date, last: date) -> list[sa.ColumnElement[bool]]:
    return [day_states.c.check_id.in_(check_ids), day_states.c.slot.between(str(first), str(last))]


def _totals(
    by: sa.Column[Any], check_id: int, first: date, last: date
) -> "sa.Select[*tuple[Any, ...]]":
    sums = sa.func.sum(results.c.source_count), sa.func.sum(results.c.warehouse_count)
    query = sa.select(sa.func.min(by), *sums).join_from(day_states, results, IS_CURRENT)
    return query.where(*_of_days([check_id], first, last), results.c.source_count.is_not(None))


def by_day(tx: Transaction, check_id: int, first: date, last: date) -> dict[date, DayTotal]:
    query = _totals(results.c.slot, check_id, first, last).group_by(results.c.slot)
    return {
        date.fromisoformat(day): DayTotal(int(source), int(target))
        for day, source, target in tx.db.execute(query)
    }


def by_segment(
    tx: Transaction, check_id: int, first: date, last: date, most: int
) -> list[SegmentTotal]:
    """Adds up each segment over these days: the most often failed first, then the largest."""
    failed = sa.func.sum(sa.case((results.c.verdict == Verdict.FAILED.value, 1), else_=0))
    query = (
        _totals(results.c.segment, check_id, first, last)
        .add_columns(sa.func.count(), failed)
        .where(results.c.segment.is_not(None))
        .group_by(results.c.segment_hash)
        .order_by(failed.desc(), sa.func.sum(results.c.source_count).desc())
    )
    rows = tx.db.execute(query.limit(most))
    return [SegmentTotal(json.loads(segment), *map(int, numbers)) for segment, *numbers in rows]


def day_groups(
    tx: Transaction, check_ids: Collection[int], first: date, last: date
) -> list[DayGroup]:
    """Groups the days that were counted after they had ended by how they stand."""
    if first > last:
        return []
    check_id, slot, verdict = day_states.c.check_id, day_states.c.slot, day_states.c.verdict
    # Nearly all days are plainly ok. The primary key alone counts them, and only the rest are read.
    counted = sa.select(check_id, sa.func.count()).where(*_of_days(check_ids, first, last))
    plain = {i: int(days) for i, days in tx.db.execute(counted.group_by(check_id))}
    doubts = day_states.c.lapse, day_states.c.last_error
    alike = check_id, verdict, day_states.c.ever_differed, day_states.c.was_whole, *doubts
    is_odd = sa.or_(
        day_states.c.ever_differed,
        ~day_states.c.was_whole,
        verdict.is_distinct_from(Verdict.OK.value),
        *(doubt.is_not(None) for doubt in doubts),
    )
    where = _of_days(check_ids, first, last)
    if sum(plain.values()) > MOST_LOOKUPS:
        # Expressions keep SQLite from using the key, which is then many times slower than a scan.
        where = [(check_id + 0).in_(check_ids), (slot + "").between(str(first), str(last))]
    odd = sa.select(*alike).where(is_odd, *where)
    groups = []
    for row, days in Counter(map(tuple, tx.db.execute(odd))).items():
        i, word, differed, was_whole, lapse, error = row
        plain[i] = plain.get(i, 0) - days
        if was_whole and word:
            state = replace(PLAINLY_OK, verdict=Verdict(word), lapse=lapse, last_error=error)
            groups.append(DayGroup(i, replace(state, ever_differed=differed), days))
    return groups + [DayGroup(i, PLAINLY_OK, days) for i, days in plain.items() if days > 0]


def remarkable(
    tx: Transaction, check_ids: Collection[int], first: date, last: date
) -> set[tuple[int, Verdict]]:
    """Finds which checks have a day with a warning, and which an accepted one."""
    wanted = day_states.c.verdict.in_([Verdict.WARNING.value, Verdict.ACCEPTED.value])
    query = sa.select(day_states.c.check_id, day_states.c.verdict).distinct()
    rows = tx.db.execute(query.where(*_of_days(check_ids, first, last), wanted))
    return {(check_id, Verdict(verdict)) for check_id, verdict in rows}
