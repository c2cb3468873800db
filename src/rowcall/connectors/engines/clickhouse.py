"""ClickHouse, through clickhouse-connect. Every DateTime is an instant, whatever its zone."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import LOCK_SECONDS, Fault, Row, Rows
from rowcall.connectors.engines.base.spelling import PRIME, Expression, cube_of_remainder
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION, CONNECT_SECONDS
from rowcall.errors import CountError

KINDS = {
    **dict.fromkeys(("Date", "Date32"), Kind.DATE),
    **dict.fromkeys(("DateTime", "DateTime64"), Kind.INSTANT),
    **{f"{sign}Int{8 << n}": Kind.INTEGER for sign in ("", "U") for n in range(6)},
    "Decimal": Kind.DECIMAL,
    "Float32": Kind.FLOAT32,
    "Float64": Kind.FLOAT,
    "Bool": Kind.BOOLEAN,
    **dict.fromkeys(("String", "FixedString", "Enum8", "Enum16"), Kind.TEXT),
}
FAULTS = {
    60: Fault.MISSING_TABLE,
    497: Fault.DENIED,
    473: Fault.LOCKED,
    164: Fault.WRITES,
    # Limits on rows, time, memory and bytes.
    **dict.fromkeys((158, 159, 241, 307, 396), Fault.CAPPED),
    # Too many queries at once, and shards that are out of reach.
    **dict.fromkeys((202, 209, 210, 279), Fault.TRANSIENT),
}
NEEDS_A_FILTER = 277
LIMITS = ("read", "group_by", "sort", "result", "timeout", "set", "join", "transfer", "distinct")
# The settings that a complete answer needs. With other values, a partial or a cached count would
# look like a whole one.
WHOLE_ANSWERS = {
    **{f"{limit}_overflow_mode": "throw" for limit in LIMITS},
    **{f"{limit}_overflow_mode_leaf": "throw" for limit in ("read", "timeout")},
    **dict.fromkeys(("limit", "offset", "skip_unavailable_shards", "use_query_cache"), 0),
    "empty_result_for_aggregation_by_empty_set": 0,
}
SETTINGS = {
    "log_comment": APPLICATION,
    "lock_acquire_timeout": LOCK_SECONDS,
    # Applies FINAL everywhere, also to the tables behind views, queries and Distributed tables.
    "final": 1,
    # The checksum of a few hundred columns is longer than a statement may be by default.
    **dict.fromkeys(("max_query_size", "max_ast_elements", "max_expanded_ast_elements"), 2**24),
    **WHOLE_ANSWERS,
    "readonly": 2,
}
# Even describing a statement runs its scalar subqueries, so one that starts so gets a limit.
WITHOUT_READING = "/* without reading */ DESCRIBE "
# Until their parts are merged, these hold several versions of a row.
MERGES_ROWS = re.compile("(Replacing|Collapsing|Summing|Aggregating|Coalescing)MergeTree")
# These read other tables, which may be of that sort.
READS_OTHERS = re.compile(r"\w*View|Distributed|Merge|Buffer|Alias")
BYTES_PREFIX = "\\x"
IS_LOCKED = "and rowcall may not change that"
QUEUES = ("Kafka", "RabbitMQ", "NATS", "FileLog")
WRAPPED = re.compile(
    r"(?:Nullable|LowCardinality|SimpleAggregateFunction(?=\(\w+,))\((?:\w+, )?(.*)\)"
)
COLUMNS = """
SELECT c.table, t.engine, c.name, c.type
FROM (SELECT table, name, type, position FROM system.columns
    WHERE database = {0} AND table IN ({1})) c
JOIN (SELECT name, engine FROM system.tables WHERE database = {0}) t ON t.name = c.table
ORDER BY c.position"""


class Sessions(base.Sessions):
    extra = "clickhouse"
    enforces_timeout = True
    remedies = {IS_LOCKED: "change it in the user's profile, or give that readonly = 2"}

    def engine(self) -> sa.Engine:
        over_http = {
            "client_name": APPLICATION,
            "connect_timeout": CONNECT_SECONDS,
            "send_receive_timeout": self.wait_seconds,
        }
        is_in_process = self.connection.url.query.get("interface") == "chdb"
        return self.pooled_engine({"tz_mode": "aware", **({} if is_in_process else over_http)})

    def start_session(self, driver: Any) -> None:
        for name, value in WHOLE_ANSWERS.items():
            if (own := _fixed_value(driver, name)) not in (None, str(value)):
                raise CountError(f"{name} = {own} can give partial or old counts, {IS_LOCKED}")

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        driver: Any = session.connection.dbapi_connection
        # A profile with readonly = 1 lets nothing be set; the timeout is then ours to enforce.
        settings = {
            name: value
            for name, value in {"max_execution_time": self.seconds, **SETTINGS}.items()
            if _may_set(driver, name)
        }
        if sql.startswith(WITHOUT_READING):
            if not _may_set(driver, "max_bytes_to_read"):
                raise CountError(f"max_bytes_to_read cannot be set, {IS_LOCKED}")
            settings["max_bytes_to_read"] = 1
        # `interrupt` finds the query by this id. chDB, the engine in process, ignores the setting,
        # so the id also goes into a comment at the statement's start.
        query_id = uuid4().hex
        settings["query_id"] = query_id
        marked = f"/* {query_id} */ {sql}"
        with self.interruptible(session, query_id):
            if many:
                with driver.client.query_rows_stream(marked, settings=settings) as stream:
                    yield from stream
            else:
                yield from driver.client.query(marked, settings=settings).result_rows

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        """Kills the query. Without the grant for that, a new query with its id takes its place."""
        if (query_id := self.running.get(id(driver))) is None:
            return
        its_query = f"user = currentUser() AND startsWith(query, '/* {query_id} */')"
        with closing(engine.raw_connection()) as other:
            try:
                killed = other.client.command(f"KILL QUERY WHERE {its_query} ASYNC")
            except Exception as error:
                if self.fault(error) is not Fault.DENIED:
                    raise
                if not _may_set(other, "replace_running_query"):
                    raise CountError(
                        "the user may not stop its own queries; give its profile readonly = 2, or "
                        "grant it SELECT on system.processes"
                    ) from None
                replacing = {"query_id": query_id, "replace_running_query": 1}
                other.client.query("SELECT 1", settings=replacing)
            else:
                # The driver gives a row as a list, and a summary where there is no row.
                if not isinstance(killed, list):
                    raise CountError("the server that took KILL QUERY is not running the query")

    def code(self, error: BaseException) -> int | None:
        """Reads the code from the error's text, the only place that has it in mid-answer."""
        found = re.search(r"\bCode: (\d+)", str(error))
        return int(found[1]) if found else None

    def fault(self, error: BaseException) -> Fault:
        from clickhouse_connect.driver.exceptions import OperationalError

        if code := self.code(error):
            return FAULTS.get(code, Fault.OTHER)
        return Fault.TRANSIENT if isinstance(error, OperationalError) else Fault.OTHER

    def remedy(self, error: BaseException) -> str | None:
        if self.code(error) == NEEDS_A_FILTER:
            return "make the partition column the date_column, or filter on it with where"
        return super().remedy(error)


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SELECT name FROM system.databases"
    entries_query = "SELECT name, engine FROM system.tables WHERE database = {0}"
    default_schema = "currentDatabase()"
    probe = "DESCRIBE (SELECT * FROM {0})"

    def form(self, name: str, type_name: str) -> Form:
        # Reading from a queue would take its messages away.
        is_queue = type_name.endswith("Queue") or type_name in QUEUES
        if is_queue or name.startswith(".inner"):
            return Form.PART
        return Form.VIEW if type_name.endswith("View") else Form.TABLE

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        """Describes tables, but leaves out views and the like unless `final = 1` can be had.

        Those then go to `columns_of`, which refuses them, since they could count old versions of a
        row.
        """
        found = self.by_table(COLUMNS, entries)
        return [
            self.from_fields(entry, fields)
            for entry in entries
            if (fields := found.get(entry.name))
            and (self._has_final() or not READS_OTHERS.fullmatch(fields[0][0]))
        ]

    def columns_of(self, from_sql: str) -> list[Column]:
        columns = super().columns_of(from_sql)
        if not self._has_final():
            raise CountError(
                "Without the setting final = 1, which rowcall may not change, a view, a query or "
                "a Distributed table can count old versions of a row; set it in the user's "
                "profile, or give that readonly = 2"
            )
        return columns

    def _has_final(self) -> bool:
        driver = self.session.connection.dbapi_connection
        return _may_set(driver, "final") or _fixed_value(driver, "final") == "1"

    def from_fields(self, entry: Entry, fields: Sequence[Row]) -> Relation:
        """Each field starts with the table's engine, which tells whether FINAL is needed."""
        plain = super().from_fields(entry, [field[1:] for field in fields])
        is_merging = MERGES_ROWS.search(fields[0][0])
        return replace(plain, sql=f"{plain.sql} FINAL") if is_merging else plain

    def described(self, field: Row) -> Column:
        name, bare = field[:2]
        while wrapped := WRAPPED.fullmatch(bare):
            bare = wrapped[1]
        kind = KINDS.get(bare.partition("(")[0], Kind.OTHER)
        scale = 0 if bare.partition("(")[0] in ("DateTime", "Time") else None
        nullable = "Nullable(" in field[1]
        return Column(name, kind, bare.replace(", ", ","), nullable, declared_scale=scale)


class Spelling(base.Spelling):
    has_regexp = True
    can_hash = True
    guards_partitions = True
    has_backslash_escapes = True
    text_is_bytes = True
    null_arrays_are_empty = True
    functions = Functions(
        character="unhex('{utf8}')",
        digits="toString({})",
        integer="accurateCastOrNull({}, 'Int64')",
        size="length({})",
        hex_of_base64="hex(tryBase64Decode({}))",
        sha256="lower(hex(SHA256({})))",
        sha256_of_bytes="lower(hex(SHA256({})))",
        microseconds="toUnixTimestamp64Micro(toDateTime64({}, 6, 'UTC'))",
    )
    regexp_function = "match"
    zone_query = "SELECT timezone()"

    def over_no_rows(self, sql: str) -> str:
        return f"{WITHOUT_READING}({sql})"

    def quote(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def time_literal(self, value: date, column: Column) -> str:
        if not isinstance(value, datetime):
            return f"toDate32('{value}')"
        return f"toDateTime64({value.timestamp():.6f}, 6, 'UTC')"

    def exact(self, column: Column) -> Expression:
        """Marks bytes that are no UTF-8, which the driver would give as bare hex digits."""
        if column.kind is not Kind.TEXT:
            return self.column(column)
        text = self.sql_of(self.key_text(column))
        marked = f"concat({self.text_literal(BYTES_PREFIX)}, lower(hex({text})))"
        return sa.literal_column(f"if(isValidUTF8({text}), {text}, {marked})")

    def summand(self, column: Column) -> Expression:
        """Widens it to 256 bits, since a sum has the type of its column and wraps around."""
        value = self.column(column)
        if column.kind is Kind.DECIMAL:
            return sa.func.toDecimal256(value, column.scale)
        return value if column.type_name == "UInt256" else sa.func.toInt256(value)

    # CAST would refuse a NULL.

    def as_float(self, value: Expression) -> Expression:
        return sa.func.toFloat64(value)

    def as_text(self, value: Expression) -> Expression:
        return sa.func.toString(value)

    def key_text(self, column: Column) -> Expression:
        return self.as_text(self.column(column))

    def hash_of(self, text: Expression) -> Expression:
        five_bytes = sa.func.substring(sa.func.SHA256(text), 1, 5)
        return sa.func.toInt64(sa.func.reinterpretAsUInt64(sa.func.reverse(five_bytes)))

    def hash_of_integer(self, column: Column) -> Expression:
        value = self.column(column)
        whole = sa.func.toInt256(value) if column.kind is Kind.DECIMAL else value
        return sa.func.toInt64(cube_of_remainder(sa.func.toInt64(whole % PRIME)))


def _may_set(driver: Any, name: str) -> bool:
    setting = driver.client.server_settings.get(name)
    return setting is not None and not setting.readonly


def _fixed_value(driver: Any, name: str) -> str | None:
    """Gives the value of a setting that the server has and the user may not change, else None."""
    setting = driver.client.server_settings.get(name)
    return setting.value if setting is not None and setting.readonly else None
