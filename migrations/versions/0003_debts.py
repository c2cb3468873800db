"""Makes room for the rows that are under way, and for the columns that were left out.

It turns the clocks of differing keys into debts. Of the days, only those that differed are
rewritten. Each keeps the deadlines that it had.

It lets runs share their SQL. The table recon_query may be most of an audit, so it is renamed and
not rewritten, and a view takes its name.

It tells the failures that healed from those that an edit of their check ended.
"""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from hashlib import blake2b
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0003"
down_revision = "0002"

Instant = sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
Text = sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql", "mariadb")
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

query_texts = sa.Table(
    "recon_query_text",
    sa.MetaData(),
    sa.Column("id", Id, primary_key=True),
    sa.Column("project", sa.String(255), nullable=False),
    sa.Column("text_hash", sa.String(32), nullable=False),
    sa.Column("sql_text", Text, nullable=False),
    sa.Index("recon_query_text_hash", "project", "text_hash", unique=True),
    mysql_charset="utf8mb4",
    mysql_collate="utf8mb4_bin",
    mysql_engine="InnoDB",
)

NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "recon_check": {"findings": Text, "days_by_columns": Text},
    "recon_current": {
        "under_way": sa.BigInteger,
        "due_at": Instant,
        "columns_compared": sa.Integer,
        "columns_in_source": sa.Integer,
    },
    "recon_audit": {
        "under_way": sa.BigInteger,
        "columns_left_out": Text,
        "columns_compared": sa.Integer,
    },
    "recon_event": {"column_name": Text},
    "recon_definition": {"typed_sql": Text},
    "recon_incident": {"terms": Text},
    "recon_query_sent": {"source_text_id": Id, "warehouse_text_id": Id},
}

RECON_QUERY = """
CREATE VIEW recon_query AS
SELECT q.id, q.run_id, q.table_name, q.tolerance,
    COALESCE(REPLACE(s.sql_text, '{rowcall_time}', q.source_sql), q.source_sql) AS source_sql,
    COALESCE(REPLACE(w.sql_text, '{rowcall_time}', q.warehouse_sql), q.warehouse_sql)
        AS warehouse_sql,
    q.seconds
FROM recon_query_sent q
LEFT JOIN recon_query_text s ON s.id = q.source_text_id
LEFT JOIN recon_query_text w ON w.id = q.warehouse_text_id
"""
# On PostgreSQL, grants and views follow a table that is renamed. These statements, made before
# that, put them on what has its name afterwards.
READERS_OF_RECON_QUERY = """
SELECT format('GRANT SELECT ON recon_query TO %s',
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END)
FROM pg_class, aclexplode(COALESCE(relacl, acldefault('r', relowner)))
WHERE oid = CAST('recon_query' AS regclass) AND privilege_type = 'SELECT'
UNION
SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', CAST(v.oid AS regclass),
    'WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid))
FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class v ON v.oid = r.ev_class
WHERE d.classid = CAST('pg_rewrite' AS regclass) AND d.refobjid = CAST('recon_query' AS regclass)
    AND v.relkind = 'v' AND pg_has_role(v.relowner, 'USAGE')
    AND has_schema_privilege(v.relnamespace, 'CREATE')
"""

DAILY_RECON = """
VIEW daily_recon AS
SELECT a.project, a.table_name, a.scope, a.business_date, a.segment, a.source_count,
    a.warehouse_count, a.count_diff, a.pct_diff, a.status, {verdict} AS verdict, a.cause,
    {detail} AS detail, a.attempt, a.run_id, a.checked_at, a.source_keys,
    a.warehouse_keys, a.sums, c.last_error,
    COALESCE(a.depth, CASE WHEN a.count_diff IS NOT NULL AND a.definition IS NULL THEN 'counts' END)
        AS depth,
    a.rows_differing, a.columns, a.at_least, a.under_way, a.columns_left_out, a.columns_compared
FROM recon_current c
JOIN recon_audit a ON a.check_id = c.check_id AND a.slot = c.slot AND a.attempt = c.current_attempt
"""
LAPSE = """COALESCE(c.lapse, CASE
    WHEN COALESCE(a.under_way, c.under_way) > 0 AND c.due_at <= {now}
        AND a.verdict IN ('ok', 'warning', 'accepted')
    THEN 'came_due' END)"""
# Format 0002 stored these sentences. Now their names are stored, and the view has the words.
SINCE = "since this was counted; it is due again."
REASONS = {
    "redefined": f"The check has changed {SINCE}",
    "renamed": "This was counted under two names of the check; it is due again.",
    "table_missing": f"The table has gone missing on one side {SINCE}",
    "clock_ahead": "This was counted by a clock that was ahead; it is due again.",
    "lopsided": "The sides no longer agree on the oldest days, this among them; see history.",
    "stage_changed": f"The stage before has changed {SINCE}",
    "left_out": "One side may not keep all of this day, so it is not verified.",
    "came_due": f"Rows that were under way have come due {SINCE}",
}
NOW = {"sqlite": "strftime('%Y-%m-%d %H:%M:%f', 'now')", "postgresql": "CURRENT_TIMESTAMP"}
NOW_ON_MYSQL = "UTC_TIMESTAMP(6)"
# Format 0002 kept no deadline for changes that were too many to list. None had longer than this,
# with a grace of up to a day.
LONGEST_WAIT = timedelta(days=2)

day_states = sa.table(
    "recon_current",
    *map(sa.column, ("check_id", "slot", "lapse", "memory", "last_look", "pieces", "under_way")),
    sa.column("due_at", Instant),
)
FAILURE = "project", "table_name", "scope", "business_date"
incidents = sa.table(
    "recon_incident",
    *map(sa.column, ("id", *FAILURE, "kind", "opened_at", "ended_at", "resolution", "terms")),
)
attempts = sa.table(
    "recon_audit", *map(sa.column, ("id", *FAILURE, "verdict", "checked_at", "definition"))
)
definitions = sa.table(
    "recon_definition", *map(sa.column, ("id", "project", "table_name", "definition", "defined_at"))
)


def upgrade() -> None:
    """MySQL commits each DDL statement by itself, so every step is safe to repeat after a crash."""
    connection = op.get_bind()
    query_texts.create(connection, checkfirst=True)
    for index in query_texts.indexes:
        index.create(connection, checkfirst=True)
    for_readers = _rename_queries(connection)
    for name, columns in NEW_COLUMNS.items():
        present = {column["name"] for column in sa.inspect(connection).get_columns(name)}
        for column in (column for column in columns if column not in present):
            op.add_column(name, sa.Column(column, columns[column]))
    if not sa.inspect(connection).has_table("recon_query"):
        for statement in (RECON_QUERY, *for_readers):
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    _replace_view(connection.dialect.name)
    # These rows come after all DDL, so they commit together with the new version number.
    for name, words in REASONS.items():
        connection.execute(
            day_states.update().where(day_states.c.lapse == words).values(lapse=name)
        )
    marks = ('"clocks"', '"due"', '"waived"', '"is_awaited"')
    differed = sa.or_(*(day_states.c.last_look.contains(mark) for mark in marks))
    days = sa.select(day_states.c.check_id, day_states.c.slot).where(differed)
    for check_id, slot in connection.execute(days).all():
        this_day = day_states.c.check_id == check_id, day_states.c.slot == slot
        stored = sa.select(day_states.c.last_look, day_states.c.memory).where(*this_day)
        look, segments = map(json.loads, connection.execute(stored).one())
        connection.execute(day_states.update().where(*this_day).values(_as_debts(look, segments)))
    is_history = day_states.c.pieces.is_not(None)
    for (check_id,) in connection.execute(sa.select(day_states.c.check_id).where(is_history)).all():
        this_check = day_states.c.check_id == check_id, is_history
        row = connection.execute(sa.select(day_states).where(*this_check)).one()
        connection.execute(day_states.update().where(*this_check).values(_as_coverage(row)))
    _find_edited_failures(connection)


def _find_edited_failures(connection: sa.Connection) -> None:
    """Marks as redefined what passed under another definition than it last failed by.

    A failure that is open or accepted gets that definition as its terms, for its later end.
    """
    own = [definitions.c[name] == incidents.c[name] for name in ("project", "table_name")]
    of_check = sa.select(definitions.c.definition).where(*own).limit(1)
    first = of_check.order_by(definitions.c.id)
    before_the_end = of_check.where(definitions.c.defined_at <= incidents.c.ended_at)
    at_the_end = before_the_end.order_by(definitions.c.id.desc())
    is_its_day = sa.or_(
        attempts.c.business_date == incidents.c.business_date,
        attempts.c.business_date.is_(None) & incidents.c.business_date.is_(None),
    )
    failed_by = sa.select(attempts.c.definition).where(
        *(attempts.c[name] == incidents.c[name] for name in ("project", "table_name", "scope")),
        is_its_day,
        attempts.c.verdict == "failed",
        attempts.c.checked_at <= sa.func.coalesce(incidents.c.ended_at, attempts.c.checked_at),
    )
    last_failed_by = failed_by.order_by(attempts.c.id.desc()).limit(1).scalar_subquery()
    was_edited = of_check.where(
        definitions.c.defined_at.between(incidents.c.opened_at, incidents.c.ended_at)
    ).exists()
    outcome = sa.func.coalesce(incidents.c.resolution, "open")
    query = sa.select(
        incidents.c.id,
        outcome,
        # Results of format 0001 have no definition, and belong to the check's first.
        sa.func.coalesce(last_failed_by, first.scalar_subquery()),
        at_the_end.scalar_subquery(),
    ).where(
        incidents.c.kind == "difference",
        outcome.in_(["open", "accepted"]) | ((outcome == "healed") & was_edited),
    )
    for incident_id, resolution, failed_under, ended_under in connection.execute(query).all():
        this = incidents.update().where(incidents.c.id == incident_id)
        if resolution != "healed" and failed_under:
            connection.execute(this.values(terms=json.dumps({"definition": failed_under})))
        elif resolution == "healed" and failed_under != ended_under:
            connection.execute(this.values(resolution="redefined"))


def _rename_queries(connection: sa.Connection) -> list[str]:
    """Frees the name recon_query, and gives the statements that keep it working for its readers."""
    if sa.inspect(connection).has_table("recon_query_sent"):
        return []
    engine = connection.dialect.name
    for_readers = []
    if engine == "postgresql":
        for_readers = list(connection.scalars(sa.text(READERS_OF_RECON_QUERY)))
    # Without this setting, SQLite writes the new name into the views that people have made.
    if engine == "sqlite":
        op.execute("PRAGMA legacy_alter_table = ON")
    op.rename_table("recon_query", "recon_query_sent")
    return for_readers


def _replace_view(engine: str) -> None:
    """Replaces it in place where the engine can, which keeps grants and the views built on it."""
    if engine == "sqlite":
        op.execute("DROP VIEW IF EXISTS daily_recon")
    lapse = LAPSE.format(now=NOW.get(engine, NOW_ON_MYSQL))
    verdict = f"CASE WHEN {lapse} IS NULL THEN a.verdict ELSE 'pending' END"
    # PostgreSQL replaces a view only if every column keeps its exact type.
    if engine == "postgresql":
        verdict = f"CAST({verdict} AS VARCHAR(32))"
    reasons = " ".join(f"WHEN '{name}' THEN '{words}'" for name, words in REASONS.items())
    detail = f"CASE {lapse} {reasons} ELSE a.detail END"
    create = "CREATE" if engine == "sqlite" else "CREATE OR REPLACE"
    op.get_bind().exec_driver_sql(create + DAILY_RECON.format(verdict=verdict, detail=detail))


def _as_debts(look: dict[str, Any], segments: list[dict[str, Any]]) -> dict[str, Any]:
    at = datetime.fromisoformat(look["at"])
    snapshot = {name: look[name] for name in ("at", "sides", "waived") if name in look}
    is_waived = "waived" in look or any(own["verdict"] == "accepted" for own in segments)
    clocks = list(_clocks(look))
    if "clocks" in look and not any(_is_known_by_its_fault(clock) for _, clock in clocks):
        packed = (_packed(at, due, key, is_waived and due <= at) for due, key in clocks)
        snapshot |= {"columns": [], "debts": " ".join(packed)}
        waiting = [due for due, _ in clocks if due > at]
        under_way = len(waiting)
    else:
        due = at + LONGEST_WAIT if look.get("is_awaited") else at
        due = datetime.fromisoformat(look["due"]) if "due" in look else due
        due = min((own_due for own_due, _ in clocks), default=due)
        surplus = look["sides"][-1][0] - look["sides"][0][0]
        snapshot["day_debt"] = {
            "due": str(due),
            "opened_with": look["sides"],
            "lacks_rows": surplus < 0,
        }
        waiting = [due] if due > at else []
        under_way = max(1, abs(surplus)) if waiting else 0
    due_at = min(waiting).astimezone(UTC) if waiting else None
    return {"last_look": json.dumps(snapshot), "under_way": under_way, "due_at": due_at}


def _as_coverage(row: sa.Row[Any]) -> dict[str, Any]:
    """Keeps each old day's rows, and moves what was known of the oldest days beside them."""
    old = json.loads(row.pieces)
    own = next(iter(json.loads(row.memory)), {})
    pieces = old["pieces"]
    days = [_rows_by_day(piece) for piece in pieces]
    stretch = [piece for piece in pieces if piece[2] == "lopsided"]
    lopsided = {"stretches": [piece[:2] for piece in stretch]}
    due = row.due_at and row.due_at.replace(tzinfo=row.due_at.tzinfo or UTC)
    is_accepted = own.get("verdict") == "accepted"
    never_received = []
    if pieces and own.get("cause") == "source_shrank" and "differed" in own:
        # Which days lost those rows was not kept, so they are put on history's first.
        _, source_rows, target_rows, *_ = own["differed"]
        days[0][pieces[0][0]] = [[source_rows - target_rows, None, 0], [0, None, 0]]
        never_received = [[pieces[0][0]] * 2]
    head = [
        old["first"],
        old["counted_from"],
        None,
        [old["spent_on"], old["spent"], old["share_passing"], old.get("segments")],
        [
            lopsided,
            (due or stretch[0][3]) if stretch else None,
            lopsided if is_accepted else {"stretches": []},
            {"stretches": never_received},
        ],
        [
            [first, last, None if standing == "unread" else at, rows, None]
            for first, last, standing, at, _, rows, *_ in pieces
        ],
        False,
    ]
    changes: dict[str, Any] = {
        "pieces": "\n".join(json.dumps(line, default=str) for line in (head, *days))
    }
    if stretch or never_received:
        # The snapshot and the shortfall were of those days too, and are now of the rows far off.
        own.pop("differed", None)
        look = (
            _without(stretch, json.loads(row.last_look)) if is_accepted and row.last_look else None
        )
        changes |= {"memory": json.dumps([own]), "last_look": look, "under_way": 0, "due_at": None}
    return changes


def _without(stretch: list[Any], snapshot: dict[str, Any]) -> str | None:
    """Takes the gap of the oldest days out of the one that was accepted."""
    if "waived" not in snapshot:
        return None
    gap = _figures(snapshot["waived"])
    for sides in filter(None, (piece[4] for piece in stretch)):
        by_figure = zip_longest(gap, _figures(sides[0]), _figures(sides[-1]), fillvalue=0)
        gap = [waived + source - target for waived, source, target in by_figure]
    rows, checksum, values, *sums = gap
    waived = [rows, [checksum, values], 0, *([str(amount), "0"] for amount in sums)]
    return json.dumps(snapshot | {"waived": waived})


def _figures(totals: list[Any]) -> list[Any]:
    """Gives stored totals as plain numbers. History added the segments' share to the checksum."""
    rows, checksums, spread, *sums = totals
    checksum, values = checksums if isinstance(checksums, list) else (checksums, 0)
    return [rows, (checksum or 0) + spread, values or 0, *(Decimal(amount) for amount, _ in sums)]


def _rows_by_day(piece: list[Any]) -> dict[str, Any]:
    """Reads a piece's traces. Each is a side's rows and two hashes, or two such with a slash."""
    first = date.fromisoformat(piece[0])
    traces = piece[7].split() if piece[7:] and piece[7] else []
    days = {}
    for number, trace in enumerate(traces):
        sides = [[int(side.split(".")[0]), None, 0] for side in trace.split("/")]
        if any(rows for rows, *_ in sides):
            days[str(first + timedelta(days=number))] = sides
    return days


def _clocks(look: dict[str, Any]) -> Iterator[tuple[datetime, str]]:
    for due, _, keys in look.get("clocks", ()):
        for key in keys.split():
            yield datetime.fromisoformat(due), key


def _is_known_by_its_fault(clock: str) -> bool:
    """Finds a spoilt row without a key, which no later count knows by that name."""
    key, *figures = (int(digits, 16) for digits in clock.split("."))
    marks = figures[7:]
    names = (blake2b(ascii((mark, 1)).encode(), digest_size=6).digest() for mark in marks)
    return key in map(int.from_bytes, names)


def _packed(seen_at: datetime, due: datetime, clock: str, is_waived: bool) -> str:
    key, source, target, gap, *_ = clock.split(".")
    owed = f"{source}.{int(seen_at.timestamp()):x}..{int(due.timestamp()):x}"
    return f"{key}.{source}.{target}.{gap}..0.{is_waived:d}//{owed}"
