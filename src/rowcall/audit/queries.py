"""recon_query: the SQL that each run sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from rowcall.audit.encoding import storable
from rowcall.audit.schema import queries
from rowcall.audit.store import Transaction


@dataclass(frozen=True, slots=True, kw_only=True)
class Queries:
    table: str
    tolerance: str
    source_sql: str
    target_sql: str
    seconds: float


def add(
    tx: Transaction, run_id: int, sent: Sequence[Queries], as_typed: Callable[[str], str]
) -> None:
    """Stores the SQL of a run. `as_typed` puts the variables back in place of their values."""
    rows = [
        {
            "run_id": run_id,
            "table_name": one.table,
            "tolerance": one.tolerance,
            "source_sql": storable(as_typed(one.source_sql)),
            "warehouse_sql": storable(as_typed(one.target_sql)),
            "seconds": one.seconds,
        }
        for one in sent
    ]
    tx.insert(queries, rows)


def of_run(tx: Transaction, run_id: int, table: str) -> list[Queries]:
    query = sa.select(queries).where(queries.c.run_id == run_id, queries.c.table_name == table)
    return [
        Queries(
            table=row.table_name,
            tolerance=row.tolerance,
            source_sql=row.source_sql,
            target_sql=row.warehouse_sql,
            seconds=row.seconds,
        )
        for row in tx.db.execute(query.order_by(queries.c.id))
    ]
