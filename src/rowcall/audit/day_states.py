"""recon_current: where each day of each check stands."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from rowcall.audit.coverage_encoding import (
    dump_coverage,
    dump_covered,
    load_coverage,
    load_covered,
)
from rowcall.audit.encoding import dump_segments, load_segments, storable
from rowcall.audit.schema import day_states, decisions
from rowcall.audit.snapshot_encoding import dump_snapshot, load_snapshot
from rowcall.audit.store import Transaction
from rowcall.config.definition import have_same_source_rows
from rowcall.core.due import DaySize
from rowcall.core.judging.baseline import Baselines
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.results import UNSPLIT, ColumnCount, Depth, Slot, Verdict
from rowcall.core.model.state import DayState

ByCheck = dict[int, dict[Slot, DayState]]
# The columns for views and planning, which read many states and skip what only judgement needs.
WITHOUT_SEGMENTS = [
    column for column in day_states.c if column.name not in ("memory", "last_look", "pieces")
]
# NULL is from format 0001, which compared counts. Empty means that the sides were not compared.
STORED_DEPTHS = {None: Depth.COUNTS, "": None} | {depth.value: depth for depth in Depth}
CHECK = day_states.c.check_id
SLOT = day_states.c.slot


def at(
    tx: Transaction, check_ids: Collection[int], slots: Iterable[Slot], *, segments: bool = True
) -> ByCheck:
    where = CHECK.in_(check_ids), SLOT.in_(sorted(map(str, slots)))
    return _read(tx, sa.select(*(day_states.c if segments else WITHOUT_SEGMENTS)).where(*where))


def everything(tx: Transaction, check_ids: Collection[int], *, segments: bool = True) -> ByCheck:
    columns = day_states.c if segments else WITHOUT_SEGMENTS
    return _read(tx, sa.select(*columns).where(CHECK.in_(check_ids)))


def checked_after(tx: Transaction, moment: datetime) -> ByCheck:
    where = tx.ours(day_states), day_states.c.checked_at > moment
    return _read(tx, sa.select(day_states).where(*where))


def between(tx: Transaction, check_ids: Collection[int], first: date, last: date) -> ByCheck:
    where = CHECK.in_(check_ids), SLOT.between(str(first), str(last))
    return _read(tx, sa.select(*WITHOUT_SEGMENTS).where(*where))


def unresolved(tx: Transaction) -> ByCheck:
    """Reads the states whose last attempt is pending, failed or in error, or awaits changes."""
    where = tx.ours(day_states), day_states.c.unresolved == sa.true()
    return _read(tx, sa.select(*WITHOUT_SEGMENTS).where(*where))


def awaited_rows(tx: Transaction) -> dict[int, dict[Slot, set[int]]]:
    """Gives, by check and day, the locators of the missing rows that are not due yet."""
    where = tx.ours(day_states), day_states.c.unresolved == sa.true(), day_states.c.under_way > 0
    query = sa.select(CHECK, SLOT, day_states.c.last_look).where(*where)
    found: dict[int, dict[Slot, set[int]]] = defaultdict(dict)
    for check_id, slot, text in tx.db.execute(query):
        if snapshot := load_snapshot(text):
            found[check_id][Slot.parse(slot)] = snapshot.awaited_rows
    return found


def accepted_days(tx: Transaction) -> dict[int, set[date]]:
    """Finds the days that stand accepted, by way of the decisions, which are few."""
    is_its_day = sa.and_(decisions.c.check_id == CHECK, decisions.c.slot == SLOT)
    query = sa.select(CHECK, decisions.c.business_date).join_from(decisions, day_states, is_its_day)
    where = tx.ours(decisions), day_states.c.verdict == Verdict.ACCEPTED.value
    found = defaultdict(set)
    for check_id, day in tx.db.execute(query.where(*where, decisions.c.business_date.is_not(None))):
        found[check_id].add(day)
    return found


def to_recount(tx: Transaction, now: datetime) -> ByCheck:
    """Reads the states whose grace, or whose pause after an error, is over."""
    is_due = day_states.c.unresolved == sa.true(), day_states.c.recount_at <= now
    return _read(tx, sa.select(*WITHOUT_SEGMENTS).where(tx.ours(day_states), *is_due))


def baselines(
    tx: Transaction,
    definitions: Mapping[int, str | None],
    days: Collection[date],
    split: Collection[int],
) -> dict[int, Baselines]:
    """Reads what these days add to the usual counts of each check, under its definition.

    The checks in `split` get the baselines of their segments too.
    """
    by_slot = {str(day): day for day in days}
    segments = sa.case((CHECK.in_(split), day_states.c.memory))
    query = sa.select(CHECK, SLOT, day_states.c.definition, day_states.c.level, segments).where(
        CHECK.in_(list(definitions)), SLOT.in_(sorted(by_slot)), day_states.c.level.is_not(None)
    )
    found: dict[int, Baselines] = defaultdict(dict)
    for check_id, slot, definition, baseline, text in tx.db.execute(query).all():
        if have_same_source_rows(definition, definitions[check_id]):
            states = load_segments(text) if text else {}
            parts = {key: state.baseline for key, state in states.items()}
            found[check_id][by_slot[slot]] = parts | {UNSPLIT: baseline}
    return found


def sizes(
    tx: Transaction, check_ids: Collection[int], counted_after: datetime | None = None
) -> dict[int, dict[date, DaySize]]:
    query = sa.select(CHECK, SLOT, day_states.c.level, day_states.c.checked_at).where(
        CHECK.in_(check_ids), SLOT.between(str(date.min), str(date.max))
    )
    if counted_after:
        query = query.where(day_states.c.checked_at > counted_after)
    found: dict[int, dict[date, DaySize]] = defaultdict(dict)
    for check_id, slot, rows, checked_at in tx.db.execute(query) if check_ids else ():
        found[check_id][date.fromisoformat(slot)] = DaySize(rows or 0, checked_at)
    return found


def days_in_error(tx: Transaction, check_ids: Collection[int], since: date) -> dict[int, set[date]]:
    query = sa.select(CHECK, SLOT).where(
        CHECK.in_(check_ids),
        SLOT.between(str(since), str(date.max)),
        day_states.c.last_error.is_not(None),
    )
    found = defaultdict(set)
    for check_id, slot in tx.db.execute(query):
        found[check_id].add(date.fromisoformat(slot))
    return found


def adopt(tx: Transaction, definitions: Mapping[int, str]) -> None:
    """Gives the states that have no definition yet the one that their check has now."""
    _update_each(tx, definitions, day_states.c.definition.is_(None), definition=sa.bindparam("new"))


def redefine(tx: Transaction, definitions: Mapping[int, str]) -> None:
    """Lets all counts under other definitions lapse, and those under this one vouch again.

    A day that met an error in between stays lapsed, so that it is due at once.
    """
    states = day_states.c
    redefined = Lapse.REDEFINED.value
    is_same = states.definition == sa.bindparam("new")
    was_redefined = states.lapse == redefined, states.last_error.is_(None)
    _update_each(tx, definitions, is_same, *was_redefined, lapse=None)
    has_counts = states.verdict != Verdict.ERROR.value
    _update_each(tx, definitions, ~is_same, has_counts, states.lapse.is_(None), lapse=redefined)


def _update_each(
    tx: Transaction, definitions: Mapping[int, str], *where: sa.ColumnElement[bool], **values: Any
) -> None:
    if definitions:
        statement = (
            day_states.update().where(sa.bindparam("its_id") == CHECK, *where).values(values)
        )
        tx.db.execute(
            statement, [{"its_id": check_id, "new": new} for check_id, new in definitions.items()]
        )


def save(tx: Transaction, changed: Mapping[int, Mapping[Slot, DayState]]) -> None:
    # Checks with the same days share a DELETE, so a usual night needs only one.
    checks_by_slots = defaultdict(list)
    for check_id, by_slot in changed.items():
        checks_by_slots[tuple(sorted(map(str, by_slot)))].append(check_id)
    for slots, check_ids in checks_by_slots.items():
        where = CHECK.in_(check_ids), SLOT.in_(slots)
        tx.db.execute(day_states.delete().where(*where))
    rows = [
        _row(check_id, slot, state)
        for check_id, by_slot in changed.items()
        for slot, state in by_slot.items()
    ]
    tx.insert(day_states, rows)


def _read(tx: Transaction, query: sa.Select[Any]) -> ByCheck:
    found: ByCheck = defaultdict(dict)
    names = query.selected_columns.keys()
    # A plain mapping is much quicker to read than a row's attributes.
    for row in (dict(zip(names, values, strict=True)) for values in tx.db.execute(query).all()):
        found[row["check_id"]][Slot.parse(row["slot"])] = DayState(
            checked_at=row["checked_at"],
            attempts=row["attempts"],
            current=row["current_attempt"],
            verdict=row["verdict"] and Verdict(row["verdict"]),
            depth=STORED_DEPTHS[row["depth"]],
            column_count=ColumnCount.of(row["columns_compared"], row["columns_in_source"]),
            definition=row["definition"],
            lapse=row["lapse"] and Lapse(row["lapse"]),
            was_whole=row["was_whole"],
            last_error=row["last_error"],
            errors_in_a_row=row["errors_in_a_row"],
            recount_at=row["recount_at"],
            segments=load_segments(row["memory"]) if "memory" in row else {},
            snapshot=load_snapshot(row.get("last_look")),
            under_way=row["under_way"] or 0,
            due_at=row["due_at"],
            coverage=load_coverage(row.get("pieces")),
            covered=load_covered(row["covered"]),
        )
    return found


def _row(check_id: int, slot: Slot, state: DayState) -> dict[str, Any]:
    is_settled = state.verdict and state.verdict.is_settled and not state.last_error
    return {
        "check_id": check_id,
        "slot": str(slot),
        "attempts": state.attempts,
        "current_attempt": state.current,
        "verdict": state.verdict and state.verdict.value,
        "depth": state.depth.value if state.depth else "",
        "columns_compared": state.column_count and state.column_count.compared,
        "columns_in_source": state.column_count and state.column_count.in_source,
        "unresolved": state.current is not None and (not is_settled or state.under_way > 0),
        "definition": state.definition,
        "lapse": state.lapse and state.lapse.value,
        "was_whole": state.was_whole,
        "ever_differed": False,
        "last_error": state.last_error and storable(state.last_error),
        "errors_in_a_row": state.errors_in_a_row,
        "checked_at": state.checked_at,
        "recount_at": state.recount_at,
        "memory": dump_segments(state.segments),
        "last_look": state.snapshot and dump_snapshot(state.snapshot),
        "under_way": state.under_way,
        "due_at": state.due_at,
        "pieces": state.coverage and dump_coverage(state.coverage),
        "covered": state.covered and dump_covered(state.covered),
        "level": state.baselines.get(UNSPLIT),
    }
