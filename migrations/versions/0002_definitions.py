"""Ties results to definitions and places, makes rows of people's decisions, and makes room
for differing columns, the clocks of later changes, the coverage of history and pagers' alerts.

No row of recon_audit is rewritten, so the time that this takes does not grow with it. Stored
results get their definition from the first run, which knows the file.
"""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002"
down_revision = "0001"

Instant = sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Name, Word, Hash = sa.String(255), sa.String(32), sa.String(32)
Text = sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql", "mariadb")

metadata = sa.MetaData()


def _table(name: str, *parts: Any) -> sa.Table:
    own = sa.Column("id", Id, primary_key=True), _required("project", Name)
    options = {"mysql_charset": "utf8mb4", "mysql_collate": "utf8mb4_bin", "mysql_engine": "InnoDB"}
    return sa.Table(name, metadata, *own, *parts, **options)


def _required(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)


_table(
    "recon_definition",
    _required("check_id", Id),
    _required("table_name", Name),
    _required("definition", Hash),
    _required("settings", Text),
    _required("defined_at", Instant),
)

_table(
    "recon_place",
    _required("connection", Name),
    _required("place", Text),
    _required("known_as", Name),
    _required("has_results", sa.Boolean),
)

_table(
    "recon_pager_alert",
    _required("destination", Hash),
    sa.Column("table_name", Name),
    sa.Column("connection", Name),
    _required("alert_key", Name),
    _required("is_taken", sa.Boolean),
)

decisions = _table(
    "recon_decision",
    _required("kind", Word),
    sa.Column("table_name", Name),
    sa.Column("connection", Name),
    sa.Column("scope", Word),
    sa.Column("business_date", sa.Date),
    sa.Column("segment", Text),
    _required("decided_by", Text),
    _required("decided_at", Instant),
    _required("note", Text),
    sa.Column("check_id", Id),
    sa.Column("slot", Word),
    sa.Column("attempt", sa.Integer),
    sa.Column("segment_hash", Hash),
    sa.Column("muted_until", Instant),
    sa.Index("recon_decision_day", "check_id", "slot"),
    sa.Index("recon_decision_mute", "project", "muted_until"),
)

NEW_COLUMNS = {
    "recon_check": {"definition": Hash}
    | dict.fromkeys(("lapsed_days", "days_by_keys", "days_by_values"), Text),
    "recon_current": {"definition": Hash}
    | dict.fromkeys(("lapse", "last_look", "pieces", "covered"), Text)
    | {"depth": Word},
    "recon_audit": {
        "definition": Hash,
        "depth": Word,
        "rows_differing": sa.BigInteger,
        "columns": Text,
        "at_least": sa.Boolean,
    },
}

DAILY_RECON = """
VIEW daily_recon AS
SELECT a.project, a.table_name, a.scope, a.business_date, a.segment, a.source_count,
    a.warehouse_count, a.count_diff, a.pct_diff, a.status, {verdict} AS verdict, a.cause,
    COALESCE(c.lapse, a.detail) AS detail, a.attempt, a.run_id, a.checked_at, a.source_keys,
    a.warehouse_keys, a.sums, c.last_error,
    COALESCE(a.depth, CASE WHEN a.count_diff IS NOT NULL AND a.definition IS NULL THEN 'counts' END)
        AS depth,
    a.rows_differing, a.columns, a.at_least
FROM recon_current c
JOIN recon_audit a ON a.check_id = c.check_id AND a.slot = c.slot AND a.attempt = c.current_attempt
"""
VERDICT = "CASE WHEN c.lapse IS NULL THEN a.verdict ELSE 'pending' END"

ACCEPTED_RESULTS = sa.text("""
SELECT a.project, a.table_name, a.scope, a.business_date, a.segment, a.check_id, a.slot, a.attempt,
    a.segment_hash, a.detail, r.request, r.started_by, r.started_at
FROM recon_audit a JOIN recon_run r ON r.id = a.run_id
WHERE a.run_id IN (SELECT x.id FROM recon_run x WHERE x.trigger = 'accept')
    AND a.verdict = 'accepted'
ORDER BY a.run_id, a.id
""").columns(business_date=sa.Date, started_at=Instant)


def upgrade() -> None:
    """MySQL commits each DDL statement by itself, so every step is safe to repeat after a crash."""
    connection = op.get_bind()
    for table in metadata.sorted_tables:
        table.create(connection, checkfirst=True)
        for index in table.indexes:
            index.create(connection, checkfirst=True)
    for name, columns in NEW_COLUMNS.items():
        present = {column["name"] for column in sa.inspect(connection).get_columns(name)}
        for column in (column for column in columns if column not in present):
            op.add_column(name, sa.Column(column, columns[column]))
    _replace_view(connection.dialect.name)
    # These rows come after all DDL, so they commit together with the new version number.
    if rows := list(_acceptances(connection)):
        connection.execute(decisions.insert(), rows)


def _replace_view(engine: str) -> None:
    """Replaces it in place where the engine can, which keeps grants and the views built on it."""
    if engine == "sqlite":
        op.execute("DROP VIEW IF EXISTS daily_recon")
    # PostgreSQL replaces a view only if every column keeps its exact type.
    verdict = f"CAST({VERDICT} AS VARCHAR(32))" if engine == "postgresql" else VERDICT
    create = "CREATE" if engine == "sqlite" else "CREATE OR REPLACE"
    op.execute(create + DAILY_RECON.format(verdict=verdict))


def _acceptances(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    """Finds each acceptance in the run that made it, whose request is "TABLE: NOTE"."""
    for found in connection.execute(ACCEPTED_RESULTS).mappings().all():
        row = dict(found)
        detail, request, by, at = map(row.pop, ("detail", "request", "started_by", "started_at"))
        named = f"{row['table_name']}: "
        note = request[len(named) :] if request.startswith(named) else request.partition(": ")[2]
        # The same attempt also repeats the day's other segments that were accepted earlier.
        if f"; accepted by {by}" in detail and detail.endswith(f": {note}"):
            yield row | {"kind": "accept", "decided_by": by, "decided_at": at, "note": note}
