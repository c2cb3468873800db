"""PostgreSQL, through psycopg."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from itertools import groupby
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import BIT

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.catalog_reader import in_key_order
from rowcall.connectors.engines.base.functions import INFINITY, Functions
from rowcall.connectors.engines.base.sessions import FETCH_SIZE, LOCK_SECONDS, Fault, Row, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import TEMPORAL, Child, Column, Entry, Form, Kind, Relation
from rowcall.database import CONNECT_SECONDS, PSYCOPG_DEFAULTS, limit_first_queries, sever

KINDS = {
    1082: Kind.DATE,
    1114: Kind.TIMESTAMP,
    1184: Kind.INSTANT,
    **dict.fromkeys((20, 21, 23), Kind.INTEGER),
    1700: Kind.DECIMAL,
    700: Kind.FLOAT32,
    701: Kind.FLOAT,
    16: Kind.BOOLEAN,
    **dict.fromkeys((19, 25, 1042, 1043), Kind.TEXT),
}
FAULTS = {
    "42P01": Fault.MISSING_TABLE,
    "42501": Fault.DENIED,
    "55P03": Fault.LOCKED,
    "25006": Fault.WRITES,
    # More temporary files than temp_file_limit.
    "53400": Fault.CAPPED,
    "40001": Fault.CONFLICT,
    # Deadlocks, restarts and lost connections.
    **dict.fromkeys(("40P01", "57P01", "57P02", "57P03", "08006", "08P01"), Fault.TRANSIENT),
}
NUMBERS_AT_ONCE = 1000
PASSING_REFUSALS = ("too many", "starting up", "shutting down", "closed the connection", "reset by")

# date_part is quicker than EXTRACT, but its float is exact only within these years.
MICROSECONDS = (
    "CASE WHEN {0} BETWEEN '1900-01-01' AND '2100-01-01' THEN (date_part('epoch', {0}) * 1e6)::int8"
    " WHEN isfinite({0}) THEN (EXTRACT(EPOCH FROM {0}) * 1e6)::int8 END"
)
ENTRIES = """
SELECT n.nspname, c.relname, c.relkind IN ('v', 'm'), c.relispartition OR EXISTS (
    SELECT FROM pg_depend d
    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {}
ORDER BY pg_table_is_visible(c.oid)"""
# Selects the tables on the search path. That silently skips a schema which the role may not use, so
# those are added: their tables must read as denied, and not as missing.
ON_THE_SEARCH_PATH = """n.nspname NOT IN ('pg_catalog', 'information_schema') AND (
    pg_table_is_visible(c.oid) OR NOT has_schema_privilege(n.oid, 'USAGE') AND n.nspname = ANY (
        regexp_split_to_array(replace(current_setting('search_path'), '"', ''), ' *, *')))"""
# A parent's statistics may leave out its children, so it gets no estimate of its rows.
COLUMNS = """
SELECT n.nspname, c.relname,
    CASE WHEN NOT c.relhassubclass THEN GREATEST(c.reltuples, pg_stat_get_live_tuples(c.oid)) END,
    c.relhassubclass
        OR EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND a.attnum = ANY (i.indkey)),
    a.attname, COALESCE(NULLIF(t.typbasetype, 0), t.oid),
    t.typcategory IN ('S', 'E'),
    CASE t.typbasetype WHEN 0 THEN format_type(a.atttypid, a.atttypmod)
        ELSE format_type(t.typbasetype, t.typtypmod) END,
    NOT a.attnotnull OR c.relkind = 'f',
    EXISTS (
        SELECT FROM pg_index i JOIN pg_class ic ON ic.oid = i.indexrelid
        JOIN pg_am am ON am.oid = ic.relam
        WHERE i.indrelid = c.oid AND i.indkey[0] = a.attnum AND i.indisvalid
            AND i.indpred IS NULL AND am.amname = 'btree'),
    (SELECT array_position(k.conkey, a.attnum) FROM pg_constraint k
        WHERE k.conrelid = c.oid AND k.contype = 'p')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
WHERE n.nspname IN ({}) AND c.relname IN ({})
ORDER BY c.oid, a.attnum"""
THE_TABLE = "CAST(format('%I.%I', {schema}, {table}) AS regclass)"
OWN_COLUMNS = f"a.attrelid = {THE_TABLE} AND a.attnum > 0 AND NOT a.attisdropped"
UNIQUE_KEYS = f"""
SELECT i.indexrelid, a.attname FROM pg_index i
JOIN pg_attribute a ON a.attnum = ANY ((CAST(i.indkey AS int2[]))[0:i.indnkeyatts - 1])
WHERE {OWN_COLUMNS} AND i.indrelid = a.attrelid
    AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL"""
# A sequence fills a column as its identity, or through its default.
SEQUENCES = f"""
SELECT a.attname, CAST(CAST(s.seqrelid AS regclass) AS text), s.seqincrement,
    has_sequence_privilege(s.seqrelid, 'SELECT')
FROM pg_attribute a, pg_sequence s
WHERE {OWN_COLUMNS} AND s.seqincrement > 0 AND s.seqrelid IN (
    SELECT d.objid FROM pg_depend d
    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
        AND d.refobjid = a.attrelid AND d.refobjsubid = a.attnum AND d.deptype = 'i'
    UNION ALL
    SELECT d.refobjid FROM pg_attrdef f
    JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
    WHERE f.adrelid = a.attrelid AND f.adnum = a.attnum)"""
TYPE_NAMES = """
SELECT oid, typcategory IN ('S', 'E'), format_type(oid, NULL) FROM pg_type WHERE oid IN ({})"""
MONEY_MARK = "SELECT substring(CAST(CAST(0 AS money) AS text) FROM '0([.,])0')"
CHILDREN = """
SELECT pn.nspname, p.relname, c.oid, cn.nspname, c.relname
FROM pg_inherits i
JOIN pg_class p ON p.oid = i.inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
JOIN pg_class c ON c.oid = i.inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
WHERE NOT c.relispartition
ORDER BY c.oid"""


class Sessions(base.Sessions):
    enforces_timeout = True
    remedies = {
        "permission denied for schema": (
            "grant USAGE on that schema, and SELECT on its tables, to rowcall's role"
        ),
        "has not been populated": "a materialized view has not been populated, so refresh it",
        "row-level security": (
            "give the role BYPASSRLS or, if it should see a subset, set row_security: true"
        ),
    }

    def engine(self) -> sa.Engine:
        options = {"isolation_level": "AUTOCOMMIT", "use_native_hstore": False}
        return limit_first_queries(self.pooled_engine(PSYCOPG_DEFAULTS, None, **options))

    def _begin(self) -> str:
        """Gives the SQL that starts a transaction. Its settings end with it, as PgBouncer needs."""
        settings = {
            "statement_timeout": round(self.seconds * 1000),
            "lock_timeout": LOCK_SECONDS * 1000,
            # Compiling a statement with many branches takes long and cannot be interrupted.
            "jit": "off",
            # With off, a policy that would hide rows raises an error.
            "row_security": "on" if self.connection.row_security else "off",
            # A role's own values could make a float lose digits, or a value change its form.
            "extra_float_digits": 3,
            "DateStyle": "ISO",
            "IntervalStyle": "postgres",
            "bytea_output": "hex",
        }
        return "BEGIN READ ONLY;" + "".join(f" SET LOCAL {k} = {v};" for k, v in settings.items())

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        if many:
            yield from self._streamed(session, sql, FETCH_SIZE)
            return
        with closing(_cursor(session)) as cursor:
            yield from self._ask(cursor, sql).fetchall()

    def numbers(self, session: sa.Connection, sql: str, column: str, *, are_few: bool) -> Rows:
        return self._streamed(session, sql, NUMBERS_AT_ONCE)

    def _streamed(self, session: sa.Connection, sql: str, rows_at_once: int) -> Rows:
        with closing(_cursor(session)) as cursor:
            cursor.execute(self._begin())
            yield from cursor.stream(sql, size=rows_at_once)
            cursor.execute("ROLLBACK")

    def fields(self, session: sa.Connection, sql: str) -> Sequence[Any]:
        with closing(_cursor(session)) as cursor:
            return self._ask(cursor, sql).description or []

    def _ask(self, cursor: psycopg.Cursor[Row], sql: str) -> psycopg.Cursor[Row]:
        """Sends a whole transaction in one round trip, and moves the cursor to the answer."""
        if ";" in sql:
            # A semicolon could start a second statement. In pipeline mode the server refuses that.
            cursor.execute(self._begin())
            with cursor.connection.pipeline():
                cursor.execute(sql)
            cursor.connection.execute("ROLLBACK")
            return cursor
        cursor.execute(f"{self._begin()}\n{sql}\n; ROLLBACK")
        while cursor.description is None and cursor.nextset():
            pass
        return cursor

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        driver.cancel_safe(timeout=CONNECT_SECONDS)

    def abandon(self, driver: Any) -> None:
        sever(driver.fileno())

    def fault(self, error: BaseException) -> Fault:
        if state := self.code(error):
            return FAULTS.get(str(state), Fault.OTHER)
        if isinstance(error, psycopg.OperationalError):
            # A refused login has no code.
            if "conflict with recovery" in str(error):
                return Fault.CONFLICT
            refused = str(error).startswith(
                ("connection failed", "connection timeout", "failed to")
            )
            if not refused or any(words in str(error) for words in PASSING_REFUSALS):
                return Fault.TRANSIENT
        return Fault.OTHER


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SELECT nspname FROM pg_namespace"
    not_null_query = f"SELECT a.attname FROM pg_attribute a WHERE {OWN_COLUMNS} AND a.attnotnull"
    unique_query = UNIQUE_KEYS

    def next_values(self, entry: Entry) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for column, sequence, step, may_read in self.about(entry, SEQUENCES):
            found[column] = None
            if may_read:
                ((last, is_used),) = self.rows(f"SELECT last_value, is_called FROM {sequence}")
                found[column] = last + step if is_used else last
        return found

    def entries(self, schema: str | None) -> list[Entry]:
        where = f"n.nspname = {self.schema_sql(schema)}" if schema else ON_THE_SEARCH_PATH
        return [
            Entry(its_schema, name, Form.of(is_part=is_part, is_view=is_view))
            for its_schema, name, is_view, is_part in self.rows(ENTRIES.format(where))
        ]

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        """Matches by schema and name, since entries on the search path lie in several schemas."""
        wanted = {(entry.schema, entry.name): entry for entry in entries}
        schemas = self.spelling.text_list(sorted({entry.schema or "" for entry in entries}))
        sql = COLUMNS.format(schemas, self.spelling.text_list([entry.name for entry in entries]))
        children_by_parent = defaultdict(list)
        for parent_schema, parent, *child in self.rows(CHILDREN):
            children_by_parent[parent_schema, parent].append(child)

        def children_of(schema: str, name: str, home: str) -> list[Child]:
            return [
                Child(oid, child, its_schema == home, children_of(its_schema, child, home))
                for oid, its_schema, child in children_by_parent[schema, name]
            ]

        relations = []
        for (schema, name), fields in groupby(self.rows(sql), key=lambda row: (row[0], row[1])):
            if entry := wanted.get((schema, name)):
                relation = self.from_fields(entry, list(fields))
                relations.append(replace(relation, children=children_of(schema, name, schema)))
        return relations

    def from_fields(self, entry: Entry, fields: Sequence[Row]) -> Relation:
        columns = [
            Column(name, KINDS.get(oid, Kind.TEXT if is_text else Kind.OTHER), *rest)
            for name, oid, is_text, *rest, _ in (row[4:] for row in fields)
        ]
        key = in_key_order((row[4], row[-1]) for row in fields)
        rows = fields[0][2]
        return replace(
            self.relation(entry, list(map(self._with_locale, columns)), key),
            estimated_rows=None if rows is None else int(rows),
            skips_by={row[4] for row in fields if row[3]},
        )

    def columns_of(self, from_sql: str) -> list[Column]:
        """Asks for the names of the types that the driver knows only by their numbers."""
        columns = list(map(self._with_locale, super().columns_of(from_sql)))
        unknown = [column.type_name for column in columns if column.type_name.isdigit()]
        if not unknown:
            return columns
        types = {
            str(oid): {"kind": Kind.TEXT if is_text else Kind.OTHER, "type_name": name}
            for oid, is_text, name in self.rows(TYPE_NAMES.format(", ".join(unknown)))
        }
        return [replace(column, **types.get(column.type_name, {})) for column in columns]

    def _with_locale(self, column: Column) -> Column:
        if column.type_name != "money":
            return column
        ((mark,),) = self.rows(MONEY_MARK)
        return replace(column, money_mark=mark or "")

    def described(self, field: psycopg.Column) -> Column:
        return Column(field.name, KINDS.get(field.type_code, Kind.OTHER), field.type_display)


class Spelling(base.Spelling):
    has_regexp = True
    can_hash = True
    repeats_expressions = True
    uses_indexes = True
    pads_decimals = True
    prints_doubles = True
    prints_any_type = True
    rounds_times = True
    sorts_for_slices = True
    functions = Functions(
        hex="encode(convert_to({}, 'UTF8'), 'hex')",
        hex_of_base64="encode(decode({}, 'base64'), 'hex')",
        sha256="encode(sha256(convert_to({}, 'UTF8')), 'hex')",
        sha256_of_bytes="encode(sha256({}), 'hex')",
        microseconds=MICROSECONDS,
        infinity=INFINITY,
        concat_ws="concat_ws",
    )
    zone_query = "SHOW timezone"

    def text_literal(self, text: str) -> str:
        plain = super().text_literal(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def time_literal(self, value: date, column: Column) -> str:
        zoned = column.kind is Kind.INSTANT
        return f"TIMESTAMPTZ '{value}'" if zoned else super().time_literal(value, column)

    def hash_of(self, text: Expression) -> Expression:
        five_bytes = sa.func.substr(sa.func.sha256(sa.func.convert_to(text, "UTF8")), 1, 5)
        digits = sa.func.encode(five_bytes, "hex")
        return sa.cast(sa.cast(sa.literal("x").concat(digits), BIT(40)), sa.BigInteger)

    def key_text(self, column: Column) -> Expression:
        # REPLACE refuses a nondeterministic collation.
        return sa.literal_column(f'(CAST({self.value_of(column)} AS TEXT) COLLATE "C")')

    def hex_of(self, column: Column) -> Expression:
        return sa.func.encode(self.column(column), "hex")

    def bytes_literal(self, digits: str) -> str:
        return f"decode('{digits}', 'hex')"

    def index_statement(self, relation: Relation, column: Column) -> str:
        # A plain CREATE INDEX would block the application's writes.
        return f"CREATE INDEX CONCURRENTLY ON {relation.sql} ({self.quote(column.name)})"

    def exact(self, column: Column) -> Expression:
        """Gives times as text too, since the driver refuses infinity and years beyond 9999."""
        name = self.value_of(column)
        if column.holds_bytes or column.kind not in (Kind.TEXT, Kind.OTHER, *TEMPORAL):
            return self.column(column)
        value = f"to_jsonb({name})" if column.type_name.endswith("[]") else name
        return sa.literal_column(f'CAST({value} AS TEXT) COLLATE "C"')


def _cursor(session: sa.Connection) -> psycopg.Cursor[Row]:
    cursor: Any = session.connection.cursor()
    return cursor  # type: ignore[no-any-return]
