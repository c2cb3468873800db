"""recon_audit: every result of every attempt. Only pruning removes any."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import Any, TypeAlias

import sqlalchemy as sa

from rowcall.audit.encoding import (
    dump_columns,
    dump_names,
    dump_sums,
    hashed,
    load_columns,
    load_names,
    load_sums,
    storable,
    to_json,
)
from rowcall.audit.schema import day_states, decisions, results
from rowcall.audit.store import Transaction
from rowcall.core.model.compare import Status
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.results import DATELESS, Cause, Depth, Result, Scope, Slot, Verdict
from rowcall.core.verification import lapsed

Query: TypeAlias = "sa.Select[Any] | sa.CompoundSelect[Any]"
IS_CURRENT = sa.and_(
    results.c.check_id == day_states.c.check_id,
    results.c.slot == day_states.c.slot,
    results.c.attempt == day_states.c.current_attempt,
)


def append(
    tx: Transaction, run_id: int, check_ids: Mapping[str, int], new: Sequence[Result]
) -> None:
    tx.insert(
        results,
        (
            {"run_id": run_id, "check_id": check_ids[result.table], **row_of(result)}
            for result in new
        ),
    )


def current(
    tx: Transaction,
    check_ids: Collection[int],
    first: date,
    last: date,
    rows: range | None = None,
    *,
    now: datetime | None = None,
    dateless: Collection[Slot] = DATELESS,
) -> list[Result]:
    """Reads the current results of these days and of `dateless`; with `rows`, that part of them.

    With `now`, a result lapses if its rows under way have come due by then.
    """
    query = _current(now).where(day_states.c.check_id.in_(check_ids))
    days = query.where(day_states.c.slot.between(str(first), str(last)))
    of_no_day = query.where(day_states.c.slot.in_(list(map(str, dateless))))
    return _part(tx, sa.union_all(days, of_no_day), rows)


def current_at(
    tx: Transaction, check_id: int, slots: Iterable[Slot], *, now: datetime | None = None
) -> list[Result]:
    own = day_states.c.check_id == check_id, day_states.c.slot.in_(sorted(map(str, slots)))
    return _part(tx, _current(now).where(*own), None)


def accepted(tx: Transaction) -> list[Result]:
    """Reads the current results that stand accepted, by way of the decisions, which are few."""
    decided = sa.select(decisions.c.check_id, decisions.c.slot).where(tx.ours(decisions))
    days = decided.where(decisions.c.slot.is_not(None)).distinct().subquery()
    is_its_day = sa.and_(days.c.check_id == day_states.c.check_id, days.c.slot == day_states.c.slot)
    stands = results.c.verdict == Verdict.ACCEPTED.value, day_states.c.lapse.is_(None)
    return _part(tx, _current().join(days, is_its_day).where(*stands), None)


def _current(now: datetime | None = None) -> sa.Select[Any]:
    lapse: sa.ColumnElement[Any] = day_states.c.lapse
    if now:
        is_settled = results.c.verdict.in_([word.value for word in Verdict if word.is_settled])
        # A result from before format 0003 has no figure of its own.
        under_way = sa.func.coalesce(results.c.under_way, day_states.c.under_way)
        has_come_due = is_settled & (under_way > 0) & (day_states.c.due_at <= now)
        lapse = sa.func.coalesce(lapse, sa.case((has_come_due, Lapse.CAME_DUE.value)))
    query = sa.select(results, day_states.c.last_error, lapse.label("lapse"))
    return query.join_from(day_states, results, IS_CURRENT)


def attempts(
    tx: Transaction,
    check_ids: Collection[int],
    first: date,
    last: date,
    rows: range | None = None,
    *,
    dateless: Collection[Slot] = DATELESS,
) -> list[Result]:
    """Reads every attempt at these days, and those at `dateless` made since the first day."""
    query = sa.select(results).where(results.c.check_id.in_(check_ids))
    since = results.c.checked_at >= datetime.combine(first, time(0), UTC)
    days = query.where(results.c.slot.between(str(first), str(last)))
    of_no_day = query.where(results.c.slot.in_(list(map(str, dateless))), since)
    return _part(tx, sa.union_all(days, of_no_day), rows)


def attempts_at(tx: Transaction, check_id: int, slot: Slot, rows: range) -> list[Result]:
    """Reads these rows of one day's attempts, the latest first."""
    own = results.c.check_id == check_id, results.c.slot == str(slot)
    query = sa.select(results).where(*own).order_by(results.c.attempt.desc(), results.c.id)
    return list(map(result_of, tx.db.execute(query.limit(len(rows)).offset(rows.start))))


def count_at(tx: Transaction, check_id: int, slot: Slot) -> int:
    own = results.c.check_id == check_id, results.c.slot == str(slot)
    return tx.db.execute(sa.select(sa.func.count()).where(*own)).scalar_one()


def of_attempts(
    tx: Transaction, check_id: int, slot: Slot, numbers: Collection[int]
) -> list[Result]:
    own = results.c.check_id == check_id, results.c.slot == str(slot)
    return _part(tx, sa.select(results).where(*own, results.c.attempt.in_(numbers)), None)


def last_within(
    tx: Transaction, check_id: int, slot: Slot, since: datetime, until: datetime
) -> list[Result]:
    """Reads the last count of one slot between these times. Only without one is it an error.

    If a later attempt before `until` could not count, the results have that as their `last_error`.
    """
    query = sa.select(results.c.attempt, results.c.verdict, results.c.detail).where(
        results.c.check_id == check_id,
        results.c.slot == str(slot),
        results.c.checked_at >= since,
        results.c.checked_at < until,
    )
    # An acceptance repeats its count's time, so it may have a higher number than a later error.
    query = query.order_by(results.c.checked_at.desc(), results.c.attempt.desc()).limit(1)
    last = tx.db.execute(query).first()
    if last is None:
        return []
    if last.verdict != Verdict.ERROR:
        return of_attempts(tx, check_id, slot, [last.attempt])
    counted = tx.db.execute(query.where(results.c.verdict != Verdict.ERROR.value)).first() or last
    found = of_attempts(tx, check_id, slot, [counted.attempt])
    return [replace(result, last_error=last.detail) for result in found]


def has_any_before(tx: Transaction, check_id: int, slot: Slot, until: datetime) -> bool:
    own = results.c.check_id == check_id, results.c.slot == str(slot)
    query = sa.select(results.c.id).where(*own, results.c.checked_at < until)
    return tx.db.scalar(query.limit(1)) is not None


def count_before(tx: Transaction, check_id: int, result: Result) -> Result | None:
    """Reads a segment's attempt before this one, passing over those that could not count."""
    row = row_of(result)
    same = (results.c[name] == row[name] for name in ("slot", "segment_hash"))
    query = sa.select(results).where(
        results.c.check_id == check_id,
        results.c.attempt < result.attempt,
        results.c.verdict != Verdict.ERROR.value,
        *same,
    )
    earlier = tx.db.execute(query.order_by(results.c.attempt.desc()).limit(1)).first()
    return result_of(earlier) if earlier else None


def of_run(tx: Transaction, run_id: int, rows: range) -> list[Result]:
    return _part(tx, sa.select(results).where(results.c.run_id == run_id), rows)


def verdicts_of_run(tx: Transaction, run_id: int) -> dict[Verdict, int]:
    query = sa.select(results.c.verdict, sa.func.count()).where(results.c.run_id == run_id)
    return {Verdict(word): n for word, n in tx.db.execute(query.group_by(results.c.verdict))}


def _part(tx: Transaction, query: Query, rows: range | None) -> list[Result]:
    if rows is not None:
        found = query.subquery()
        # Sort as Result.order does, so that the pages join up to the whole list.
        day = found.c.business_date
        query = sa.select(found).order_by(day.is_(None), day, "table_name", "slot", "attempt", "id")
        query = query.offset(rows.start).limit(len(rows))
    read = _current_result_of if "lapse" in query.selected_columns else result_of
    return sorted(map(read, tx.db.execute(query).all()), key=Result.order)


def result_of(row: sa.Row[Any]) -> Result:
    """Reads a row of recon_audit as it was stored."""
    # Format 0001 has neither a definition nor a depth. It compared only numbers, also of keys.
    depth = row.depth
    if not depth and row.definition is None and row.count_diff is not None:
        depth = Depth.COUNTS
    return Result(
        table=row.table_name,
        scope=Scope(row.scope),
        business_date=row.business_date,
        segment=row.segment and json.loads(row.segment),
        source=row.source_count,
        target=row.warehouse_count,
        status=Status(row.status),
        verdict=Verdict(row.verdict),
        cause=row.cause and Cause(row.cause),
        detail=row.detail,
        attempt=row.attempt,
        checked_at=row.checked_at,
        last_error=row.detail if row.verdict == Verdict.ERROR else None,
        source_keys=row.source_keys,
        target_keys=row.warehouse_keys,
        sums=load_sums(row.sums),
        depth=Depth(depth) if depth else None,
        rows_differing=row.rows_differing,
        columns=load_columns(row.columns),
        at_least=bool(row.at_least),
        under_way=row.under_way,
        columns_left_out=load_names(row.columns_left_out),
        columns_compared=row.columns_compared,
        run_id=row.run_id,
        definition=row.definition,
    )


def _current_result_of(row: sa.Row[Any]) -> Result:
    """Reads a current result as `daily_recon` shows it."""
    result = result_of(row)
    if row.last_error:
        result = replace(result, last_error=row.last_error)
    return lapsed(result, Lapse(row.lapse)) if row.lapse else result


def row_of(result: Result) -> dict[str, Any]:
    segment = to_json(result.segment) if result.segment else None
    return {
        "table_name": result.table,
        "scope": result.scope.value,
        "business_date": result.business_date,
        "segment": segment,
        "source_count": result.source,
        "warehouse_count": result.target,
        "count_diff": result.delta,
        "pct_diff": result.delta_pct,
        "status": result.status.value,
        "verdict": result.verdict.value,
        "cause": result.cause and result.cause.value,
        "detail": storable(result.detail),
        "attempt": result.attempt,
        "checked_at": result.checked_at,
        "source_keys": result.source_keys,
        "warehouse_keys": result.target_keys,
        "sums": dump_sums(result.sums),
        "depth": result.depth and result.depth.value,
        "rows_differing": result.rows_differing,
        "columns": dump_columns(result.columns),
        "at_least": None if result.rows_differing is None else result.at_least,
        "under_way": result.under_way,
        "columns_left_out": dump_names(result.columns_left_out),
        "columns_compared": result.columns_compared,
        "slot": str(result.slot),
        "definition": result.definition,
        "segment_hash": hashed(segment) if segment else "",
    }
