"""recon_current: where each day of each check stands."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from rowcall.audit.encoding import dump_memory, load_memory, storable
from rowcall.audit.schema import day_states
from rowcall.audit.store import Transaction
from rowcall.core.baseline import Baselines
from rowcall.core.measures import UNSPLIT
from rowcall.core.results import Slot, Verdict
from rowcall.core.state import DayState

ByCheck = dict[int, dict[Slot, DayState]]
WITHOUT_MEMORY = [column for column in day_states.c if column.name != "memory"]


def at(tx: Transaction, check_ids: Collection[int], slots: Iterable[Slot]) -> ByCheck:
    where = day_states.c.check_id.in_(check_ids), day_states.c.slot.in_(sorted(map(str, slots)))
    return _read(tx, sa.select(day_states).where(*where))


def levels(
    tx: Transaction, check_ids: Collection[int], days: Collection[date], split: Collection[int]
) -> dict[int, Baselines]:
    """By check. Those in `split` get their segments' levels too."""
    by_slot = {str(day): day for day in days}
    memory = sa.case((day_states.c.check_id.in_(split), day_states.c.memory))
    query = sa.select(day_states.c.check_id, day_states.c.slot, day_states.c.level, memory).where(
        day_states.c.check_id.in_(check_ids),
        day_states.c.slot.in_(sorted(by_slot)),
        day_states.c.level.is_not(None),
    )
    found: dict[int, Baselines] = defaultdict(dict)
    for check_id, slot, level, text in tx.db.execute(query).all():
        parts = {segment: one.level for segment, one in load_memory(text).items()} if text else {}
        found[check_id][by_slot[slot]] = parts | {UNSPLIT: level}
    return found


def between(tx: Transaction, check_ids: Collection[int], first: date, last: date) -> ByCheck:
    """Without their memory."""
    where = day_states.c.check_id.in_(check_ids), day_states.c.slot.between(str(first), str(last))
    return _read(tx, sa.select(*WITHOUT_MEMORY).where(*where))


def unresolved(tx: Transaction) -> ByCheck:
    """Those that are pending, failed or in error, without their memory."""
    where = tx.ours(day_states), day_states.c.unresolved == sa.true()
    return _read(tx, sa.select(*WITHOUT_MEMORY).where(*where))


def days_in_error(tx: Transaction, check_ids: Collection[int], since: date) -> dict[int, set[date]]:
    query = sa.select(day_states.c.check_id, day_states.c.slot).where(
        day_states.c.check_id.in_(check_ids),
        day_states.c.slot.between(str(since), str(date.max)),
        day_states.c.last_error.is_not(None),
    )
    found = defaultdict(set)
    for check_id, slot in tx.db.execute(query):
        found[check_id].add(date.fromisoformat(slot))
    return found


def to_recount(tx: Transaction, now: datetime) -> ByCheck:
    """Those whose grace or pause after an error is over, without their memory."""
    where = (
        tx.ours(day_states),
        day_states.c.unresolved == sa.true(),
        day_states.c.recount_at <= now,
    )
    return _read(tx, sa.select(*WITHOUT_MEMORY).where(*where))


def save(tx: Transaction, changed: Mapping[int, Mapping[Slot, DayState]]) -> None:
    # Checks mostly share their days, so a night is one DELETE and one INSERT.
    checks_by_slots = defaultdict(list)
    for check_id, by_slot in changed.items():
        checks_by_slots[tuple(sorted(map(str, by_slot)))].append(check_id)
    for slots, check_ids in checks_by_slots.items():
        where = day_states.c.check_id.in_(check_ids), day_states.c.slot.in_(slots)
        tx.db.execute(day_states.delete().where(*where))
    rows = [_row(i, slot, one) for i, by_slot in changed.items() for slot, one in by_slot.items()]
    tx.insert(day_states, rows)


def _read(tx: Transaction, query: sa.Select[Any]) -> ByCheck:
    found: ByCheck = defaultdict(dict)
    has_memory = "memory" in query.selected_columns
    for row in tx.db.execute(query).all():
        found[row.check_id][Slot.parse(row.slot)] = DayState(
            checked_at=row.checked_at,
            attempts=row.attempts,
            current=row.current_attempt,
            verdict=row.verdict and Verdict(row.verdict),
            was_whole=row.was_whole,
            ever_differed=row.ever_differed,
            last_error=row.last_error,
            errors_in_a_row=row.errors_in_a_row,
            recount_at=row.recount_at,
            memory=load_memory(row.memory) if has_memory else {},
        )
    return found


def _row(check_id: int, slot: Slot, standing: DayState) -> dict[str, Any]:
    return {
        "check_id": check_id,
        "slot": str(slot),
        "attempts": standing.attempts,
        "current_attempt": standing.current,
        "verdict": standing.verdict and standing.verdict.value,
        "unresolved": standing.current is not None and not standing.is_verified,
        "was_whole": standing.was_whole,
        "ever_differed": standing.ever_differed,
        "last_error": standing.last_error and storable(standing.last_error),
        "errors_in_a_row": standing.errors_in_a_row,
        "checked_at": standing.checked_at,
        "recount_at": standing.recount_at,
        "memory": dump_memory(standing.memory),
        "level": standing.levels.get(UNSPLIT),
    }
