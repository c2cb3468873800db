"""recon_decision: what people have decided, who, when and why."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from rowcall.audit.encoding import storable
from rowcall.audit.results import result_of, row_of
from rowcall.audit.schema import decisions, results
from rowcall.audit.store import Transaction
from rowcall.core.decisions import Acceptance, Decision, DecisionKind
from rowcall.core.results import Segment, Slot

IDENTITY = ("check_id", "slot", "attempt", "segment_hash")


def add(tx: Transaction, new: Iterable[Decision]) -> None:
    tx.insert(decisions, [_row(decision) for decision in new])


def add_acceptances(
    tx: Transaction, check_ids: Mapping[str, int], new: Iterable[Acceptance]
) -> None:
    rows = []
    for acceptance in new:
        result = row_of(acceptance.result) | {"check_id": check_ids[acceptance.result.table]}
        about = {name: result[name] for name in (*IDENTITY, "scope", "business_date", "segment")}
        rows.append(_row(acceptance.decision) | about)
    tx.insert(decisions, rows)


def acceptances(
    tx: Transaction, check_ids: Collection[int], slots: Iterable[Slot]
) -> dict[int, dict[Slot, dict[Segment, Acceptance]]]:
    """Gives, by check, the latest acceptance of each segment of these days."""
    is_its_result = sa.and_(*(decisions.c[name] == results.c[name] for name in IDENTITY))
    query = (
        sa.select(results, decisions.c.decided_by, decisions.c.decided_at, decisions.c.note)
        .join_from(decisions, results, is_its_result)
        .where(decisions.c.check_id.in_(check_ids), decisions.c.slot.in_(sorted(map(str, slots))))
    )
    found: dict[int, dict[Slot, dict[Segment, Acceptance]]] = defaultdict(dict)
    for row in tx.db.execute(query.order_by(decisions.c.id)):
        result, kind = result_of(row), DecisionKind.ACCEPT
        decision = Decision(
            kind=kind, table=result.table, by=row.decided_by, at=row.decided_at, note=row.note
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
    }
