"""Finds and deletes the attempts that say nothing which a later one does not."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit.schema import day_states, decisions, queries, results
from rowcall.audit.store import Transaction
from rowcall.core.days import Calendar
from rowcall.core.model.results import TOTAL, UNDATED

OWN_TO_AN_ATTEMPT = ("id", "slot", "attempt", "run_id", "checked_at")
CONTENT = [column for column in results.c if column.name not in OWN_TO_AN_ATTEMPT]
# These slots keep their last attempt of each day, which the trend and the evidence show.
KEPT_DAILY = (str(TOTAL), str(UNDATED))
IDS_AT_ONCE = 5000


class StoredAttempt(NamedTuple):
    slot: str
    number: int
    run_id: int
    at: datetime
    row_ids: list[int]
    content: frozenset[tuple[Any, ...]]


def repeated(
    tx: Transaction, check_id: int, before: datetime, calendar: Calendar
) -> list[StoredAttempt]:
    """Lists a check's attempts from before this time that the next one repeats unchanged.

    One that is current, or that a decision points at, is never among them.
    """
    current = sa.select(day_states.c.slot, day_states.c.current_attempt)
    decided = sa.select(decisions.c.slot, decisions.c.attempt)
    needed = sa.union(
        current.where(day_states.c.check_id == check_id),
        decided.where(decisions.c.check_id == check_id),
    )
    kept = set(map(tuple, tx.db.execute(needed)))
    return [
        attempt._replace(content=frozenset())
        for attempt, later in pairwise(_attempts(tx, check_id))
        if attempt.at < before and (attempt.slot, attempt.content) == (later.slot, later.content)
        if (attempt.slot, attempt.number) not in kept
        if attempt.slot not in KEPT_DAILY
        or calendar.day_of(attempt.at) == calendar.day_of(later.at)
    ]


def _attempts(tx: Transaction, check_id: int) -> Iterator[StoredAttempt]:
    query = sa.select(*(results.c[name] for name in OWN_TO_AN_ATTEMPT), *CONTENT)
    query = query.where(results.c.check_id == check_id).order_by(results.c.slot, results.c.attempt)
    rows = tx.db.execute(query.execution_options(yield_per=IDS_AT_ONCE))
    for own, group in groupby(rows, key=lambda row: row[1 : len(OWN_TO_AN_ATTEMPT)]):
        segments = list(group)
        content = frozenset(tuple(row[len(OWN_TO_AN_ATTEMPT) :]) for row in segments)
        slot, number, run_id, at = own
        yield StoredAttempt(slot, number, run_id, at, [row.id for row in segments], content)


def delete(tx: Transaction, check_id: int, name: str, attempts: Sequence[StoredAttempt]) -> None:
    """Deletes these attempts, and the SQL of each run that has no result of the check left."""
    ids = [row_id for attempt in attempts for row_id in attempt.row_ids]
    for start in range(0, len(ids), IDS_AT_ONCE):
        tx.db.execute(results.delete().where(results.c.id.in_(ids[start : start + IDS_AT_ONCE])))
    left = sa.select(results.c.run_id).where(results.c.check_id == check_id).distinct()
    if emptied := {attempt.run_id for attempt in attempts} - set(tx.db.scalars(left)):
        of_run = queries.c.run_id == sa.bindparam("run"), queries.c.table_name == name
        tx.db.execute(queries.delete().where(*of_run), [{"run": run_id} for run_id in emptied])
