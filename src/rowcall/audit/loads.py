"""recon_load: the runs that pipelines have logged."""

import json
from collections.abc import Collection
from datetime import date

import sqlalchemy as sa

from rowcall.audit.encoding import storable, to_json
from rowcall.audit.schema import loads
from rowcall.audit.store import Transaction
from rowcall.core.model.loads import Load


def add(tx: Transaction, load: Load) -> None:
    row = {
        "table_name": load.table,
        "business_date": load.business_date,
        "batch": load.batch,
        "rows_in": load.rows_in,
        "rows_out": load.rows_out,
        "dropped": load.dropped,
        "reasons": storable(to_json(load.reasons)),
        "error": load.error and storable(load.error),
        "logged_at": load.logged_at,
    }
    tx.insert(loads, [row])


def add_once(tx: Transaction, load: Load) -> None:
    """Adds a load unless it is there, as it is if only the answer to its first commit was lost."""
    stored = between(tx, load.business_date, load.business_date, [load.table])
    if not any((other.batch, other.logged_at) == (load.batch, load.logged_at) for other in stored):
        add(tx, load)


def between(
    tx: Transaction, first: date, last: date, tables: Collection[str] | None = None
) -> list[Load]:
    """Reads the loads of these days, by day and then in the order in which they were logged."""
    query = sa.select(loads).where(tx.ours(loads), loads.c.business_date.between(first, last))
    if tables is not None:
        query = query.where(loads.c.table_name.in_(tables))
    rows = tx.db.execute(query.order_by(loads.c.business_date, loads.c.logged_at, loads.c.id)).all()
    latest = {(row.table_name, row.business_date, row.batch): row.id for row in rows}
    return [
        Load(
            table=row.table_name,
            business_date=row.business_date,
            rows_in=row.rows_in,
            rows_out=row.rows_out,
            reasons=json.loads(row.reasons),
            batch=row.batch,
            error=row.error,
            logged_at=row.logged_at,
            superseded=latest[row.table_name, row.business_date, row.batch] != row.id,
        )
        for row in rows
    ]


def table_names(tx: Transaction) -> list[str]:
    return list(tx.db.scalars(sa.select(loads.c.table_name).where(tx.ours(loads)).distinct()))
