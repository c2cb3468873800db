"""recon_decision: what people have decided, who, when and why."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit.encoding import storable
from rowcall.audit.results import result_of, row_of
from rowcall.audit.schema import decisions, results
from rowcall.audit.store import Transaction
from rowcall.core.model.decisions import Acceptance, Decision, DecisionKind
from rowcall.core.model.results import Result, Segment, Slot

IDENTITY = ("check_id", "slot", "attempt", "segment_hash")
# The note of a renaming, which the former name follows.
RENAMED_FROM = "Renamed from "


class About(NamedTuple):
    """The day and the segment of a decision that is about a result."""

    slot: Slot | None
    segment: dict[str, str | None] | None


def add(tx: Transaction, new: Iterable[Decision]) -> None:
    tx.insert(decisions, [_row(decision) for decision in new])


def add_about(
    tx: Transaction, check_ids: Mapping[str, int], decision: Decision, about: Iterable[Result]
) -> None:
    """Stores one decision once for each of the results that it has changed."""
    rows = []
    for result in about:
        row = row_of(result) | {"check_id": check_ids[result.table]}
        names = *IDENTITY, "table_name", "scope", "business_date", "segment"
        rows.append(_row(decision) | {name: row[name] for name in names})
    tx.insert(decisions, rows)


def mutes(tx: Transaction, ending_after: datetime) -> dict[str, Decision]:
    """Gives by check its latest mute or unmute, if that ends after this time."""
    first = sa.select(sa.func.min(decisions.c.id)).where(
        tx.ours(decisions), decisions.c.muted_until > ending_after
    )
    # An unmute may end a mute before that time.
    since = decisions.c.id >= first.scalar_subquery(), decisions.c.muted_until.is_not(None)
    last = sa.select(sa.func.max(decisions.c.id)).where(tx.ours(decisions), *since)
    is_its_last = decisions.c.id.in_(last.group_by(decisions.c.table_name))
    latest = {mute.table or "": mute for mute, _ in read(tx, is_its_last)}
    return {name: mute for name, mute in latest.items() if mute.until and mute.until > ending_after}


def names_given_up_since(tx: Transaction, moment: datetime) -> set[str]:
    """Gives the former names of the checks that a run has renamed since then."""
    found = read(tx, decisions.c.kind == DecisionKind.RENAME.value, decisions.c.decided_at > moment)
    return {renaming.note.removeprefix(RENAMED_FROM) for renaming, _ in found}


def read(tx: Transaction, *where: sa.ColumnElement[bool]) -> list[tuple[Decision, About]]:
    query = sa.select(decisions).where(tx.ours(decisions), *where).order_by(decisions.c.id)
    return [
        (
            Decision(
                kind=DecisionKind(row.kind),
                table=row.table_name,
                connection=row.connection,
                by=row.decided_by,
                at=row.decided_at,
                note=row.note,
                until=row.muted_until,
            ),
            About(row.slot and Slot.parse(row.slot), row.segment and json.loads(row.segment)),
        )
        for row in tx.db.execute(query)
    ]


def of_days(
    tx: Transaction, check_ids: Collection[int], slots: Iterable[Slot]
) -> list[tuple[Decision, About]]:
    is_of_the_days = decisions.c.slot.in_(sorted(map(str, slots)))
    return read(tx, decisions.c.check_id.in_(check_ids), is_of_the_days)


def of_check(
    tx: Transaction, name: str, connections: Collection[str]
) -> list[tuple[Decision, About]]:
    return read(tx, (decisions.c.table_name == name) | decisions.c.connection.in_(connections))


def acceptances(
    tx: Transaction, check_ids: Collection[int], slots: Iterable[Slot]
) -> dict[int, dict[Slot, dict[Segment, Acceptance]]]:
    """Gives, by check, the latest acceptance of each segment of these days."""
    is_its_result = sa.and_(*(decisions.c[name] == results.c[name] for name in IDENTITY))
    query = (
        sa.select(results, decisions.c.decided_by, decisions.c.decided_at, decisions.c.note)
        .join_from(decisions, results, is_its_result)
        .where(decisions.c.check_id.in_(check_ids), decisions.c.slot.in_(sorted(map(str, slots))))
        .where(decisions.c.kind == DecisionKind.ACCEPT.value)
    )
    found: dict[int, dict[Slot, dict[Segment, Acceptance]]] = defaultdict(dict)
    for row in tx.db.execute(query.order_by(decisions.c.id)):
        result = result_of(row)
        decision = Decision(
            kind=DecisionKind.ACCEPT,
            table=result.table,
            by=row.decided_by,
            at=row.decided_at,
            note=row.note,
        )
        of_day = found[row.check_id].setdefault(result.slot, {})
        of_day[result.segment_key] = Acceptance(decision, result)
    return found


def _row(decision: Decision) -> dict[str, Any]:
    return {
        "kind": decision.kind.value,
        "table_name": decision.table,
        "connection": decision.connection,
        "decided_by": storable(decision.by),
        "decided_at": decision.at,
        "note": storable(decision.note),
        "muted_until": decision.until,
    }
