"""recon_pager_alert: the alerts that rowcall has opened on pagers, and has yet to resolve."""

from dataclasses import dataclass

import sqlalchemy as sa

from rowcall.audit.schema import pager_alerts
from rowcall.audit.store import Transaction


@dataclass(frozen=True, slots=True, kw_only=True)
class PagerAlert:
    destination: str
    table: str | None
    connection: str | None
    # The pager's key for it. It is stored, since the alert outlives a rename of its check.
    key: str
    # False from just before the request until the pager has taken it.
    is_taken: bool = False


def everything(tx: Transaction) -> list[PagerAlert]:
    query = sa.select(pager_alerts).where(tx.ours(pager_alerts)).order_by(pager_alerts.c.id)
    return [
        PagerAlert(
            destination=row.destination,
            table=row.table_name,
            connection=row.connection,
            key=row.alert_key,
            is_taken=row.is_taken,
        )
        for row in tx.db.execute(query)
    ]


def save(tx: Transaction, alert: PagerAlert) -> None:
    """Adds an alert, or notes whether it was taken. A run may have renamed its check meanwhile."""
    taken = {"is_taken": alert.is_taken}
    if not tx.db.execute(pager_alerts.update().where(*_this(tx, alert)).values(taken)).rowcount:
        about = {"table_name": alert.table, "connection": alert.connection}
        where = {"destination": alert.destination, "alert_key": alert.key}
        tx.insert(pager_alerts, [about | where | taken])


def remove(tx: Transaction, alert: PagerAlert) -> None:
    tx.db.execute(pager_alerts.delete().where(*_this(tx, alert)))


def _this(tx: Transaction, alert: PagerAlert) -> list[sa.ColumnElement[bool]]:
    columns = pager_alerts.c
    own = columns.destination == alert.destination, columns.alert_key == alert.key
    return [tx.ours(pager_alerts), *own]
