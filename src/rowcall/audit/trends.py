"""Sums over many current results, which the audit database adds up itself."""

import json
from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit.results import IS_CURRENT
from rowcall.audit.schema import day_states, results
from rowcall.audit.store import Transaction
from rowcall.core.results import Verdict


class DayTotal(NamedTuple):
    source: int
    target: int


class SegmentTotal(NamedTuple):
    segment: dict[str, str | None]
    source: int
    target: int
    days: int
    failed_days: int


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


def remarkable(
    tx: Transaction, check_ids: Collection[int], first: date, last: date
) -> set[tuple[int, Verdict]]:
    """Finds which checks have a day with a warning, and which an accepted one."""
    wanted = day_states.c.verdict.in_([Verdict.WARNING.value, Verdict.ACCEPTED.value])
    query = sa.select(day_states.c.check_id, day_states.c.verdict).distinct()
    rows = tx.db.execute(query.where(*_of_days(check_ids, first, last), wanted))
    return {(check_id, Verdict(verdict)) for check_id, verdict in rows}
