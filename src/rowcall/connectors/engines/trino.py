"""Trino. It takes one statement at a time, and ours is always a SELECT."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import NEEDS_A_BROWSER, Fault, Row, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import NUMBERS, Column, Kind
from rowcall.database import APPLICATION, CONNECT_SECONDS

KINDS = {
    "date": Kind.DATE,
    "timestamp": Kind.TIMESTAMP,
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), Kind.INTEGER),
    "decimal": Kind.DECIMAL,
    "real": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(("varchar", "char"), Kind.TEXT),
}
FAULTS = {
    "TABLE_NOT_FOUND": Fault.MISSING_TABLE,
    "PERMISSION_DENIED": Fault.DENIED,
    # The cluster is starting or stopping, or has lost a worker.
    **dict.fromkeys(
        (
            "SERVER_STARTING_UP",
            "SERVER_SHUTTING_DOWN",
            "NO_NODES_AVAILABLE",
            "REMOTE_HOST_GONE",
            "REMOTE_TASK_ERROR",
            "TOO_MANY_REQUESTS_FAILED",
        ),
        Fault.TRANSIENT,
    ),
}
MOST_ATTEMPTS = 3
NESTED = list, dict, tuple
# These keep all digits, since a cast to fewer would round where other engines cut.
WALL_TIME = "CAST({0} AS TIMESTAMP(12))"
TIME_IN_UTC = WALL_TIME.format("at_timezone({0}, 'UTC')")
IN_MICROSECONDS = "CAST(regexp_replace(CAST({0} AS VARCHAR), '[0-9]{{6}}$') AS TIMESTAMP(6))"
# Its functions stop at milliseconds, so the fraction is taken from the text.
MICROSECONDS = (
    "(date_diff('second', TIMESTAMP '1970-01-01 00:00:00', date_trunc('second', {0})) * 1000000"
    " + CAST(substr(CAST({0} AS VARCHAR), -12, 6) AS BIGINT))"
)
# About so much SQL is sure to fit into the 64 KB that Java allows a method.
MOST_CHARACTERS_COMPILED = 6000
COLUMNS = """
SELECT table_name, column_name, data_type FROM information_schema.columns
WHERE table_schema = {} AND table_name IN ({}) ORDER BY ordinal_position"""


class Sessions(base.Sessions):
    extra = "trino"
    enforces_timeout = True
    remedies = {
        "Filter required": "make the partition column the date_column, or filter on it with where",
        NEEDS_A_BROWSER: "use a password, an access_token or a certificate",
    }

    def engine(self) -> sa.Engine:
        defaults = {
            "source": APPLICATION,
            "timezone": "UTC",
            # Each request only polls for the answer, so it is quick however long the query is.
            "request_timeout": CONNECT_SECONDS,
            "max_attempts": max(1, min(MOST_ATTEMPTS, self.wait_seconds // CONNECT_SECONDS)),
        }
        return self.pooled_engine(defaults)

    def needs_a_browser(self) -> bool:
        return "externalAuthentication" in self.connection.url.query

    def add_arguments(self, arguments: dict[str, Any]) -> None:
        timeout = {"query_max_run_time": f"{round(self.seconds * 1000)}ms"}
        arguments["session_properties"] = arguments.get("session_properties", {}) | timeout

    def start_session(self, driver: Any) -> None:
        # The driver connects without a word to the server, so this is what tries the login.
        driver.cursor().execute("SHOW CATALOGS LIKE ''").fetchall()

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        for row in super().rows(session, sql, many=many):
            yield [_with_names(value) if isinstance(value, NESTED) else value for value in row]

    def message(self, error: BaseException) -> str:
        if name := self.code(error):
            return f"{name}: {getattr(error, 'message', '')}"
        return super().message(error)

    def code(self, error: BaseException) -> str | None:
        return getattr(error, "error_name", None)

    def fault(self, error: BaseException) -> Fault:
        from trino.exceptions import HttpError, TrinoConnectionError

        if isinstance(error, TrinoConnectionError | HttpError):
            return Fault.OTHER if "error 40" in str(error) else Fault.TRANSIENT
        return FAULTS.get(self.code(error) or "", Fault.OTHER)


class CatalogReader(base.SqlCatalogReader):
    kinds = KINDS
    schemas_query = "SHOW SCHEMAS"
    columns_query = COLUMNS

    def described(self, field: Row) -> Column:
        name = field[0]
        type_name = field[1].replace(", ", ",")
        if type_name.startswith("timestamp") and type_name.endswith("with time zone"):
            return Column(name, Kind.INSTANT, type_name)
        return super().described((name, type_name))


class CompiledFunctions(Functions):
    """Trino compiles a whole expression into one method, and each lambda into one of its own."""

    def using(self, value: str, body: Callable[[str], str]) -> str:
        return f"transform(ARRAY[{value}], rowcall_value -> {body('rowcall_value')})[1]"

    def joined(self, texts: Sequence[str]) -> str:
        groups: list[list[str]] = [[]]
        for text in texts:
            if groups[-1] and sum(map(len, [*groups[-1], text])) > MOST_CHARACTERS_COMPILED:
                groups.append([])
            groups[-1].append(text)
        parts = [Functions().joined(group) for group in groups]
        return parts[0] if len(parts) == 1 else Functions().joined(list(map(self._apart, parts)))

    def _apart(self, sql: str) -> str:
        return self.using("0", lambda _: sql)


class Spelling(base.Spelling):
    reaches_other_catalogs = True
    has_regexp = True
    can_hash = True
    guards_partitions = True
    pads_decimals = True
    rounds_times = True
    casts_uuids = True
    functions = CompiledFunctions(
        size="length(to_utf8({}))",
        hex="to_hex(to_utf8({}))",
        hex_of_base64="to_hex(from_base64({}))",
        sha256="lower(to_hex(sha256(to_utf8({}))))",
        sha256_of_bytes="lower(to_hex(sha256({})))",
        microseconds=MICROSECONDS.format(TIME_IN_UTC),
        wall_microseconds=MICROSECONDS.format(WALL_TIME),
    )
    regexp_function = "regexp_like"
    hex_function = "to_hex"

    def time_literal(self, value: date, column: Column) -> str:
        return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"

    def partition_filter(self, column: Column) -> Expression | None:
        """Filters through a function, since the optimiser drops comparisons that keep all rows."""
        value = self.column(column)
        if column.kind not in (Kind.TEXT, *NUMBERS):
            return None  # Real dates are only ever asked for by range.
        opaque = sa.func.length(value) if column.kind is Kind.TEXT else sa.func.sign(value)
        return sa.or_(opaque.is_not(None), value.is_(None))

    def exact(self, column: Column) -> Expression:
        """Cuts times to microseconds, which the driver would round.

        An instant comes in UTC, since its own zone's clocks may repeat an hour.
        """
        name = self.value_of(column)
        if column.kind is Kind.INSTANT:
            in_utc = IN_MICROSECONDS.format(TIME_IN_UTC.format(name))
            return sa.func.with_timezone(sa.literal_column(in_utc), "UTC")
        if column.kind is Kind.TIMESTAMP:
            return sa.literal_column(IN_MICROSECONDS.format(WALL_TIME.format(name)))
        as_text = column.type_name.startswith(("char", "time"))
        return self.key_text(column) if as_text else self.column(column)

    def key_text(self, column: Column) -> Expression:
        text = super().key_text(column)
        return sa.func.rtrim(text) if column.type_name.startswith("char") else text

    def hash_of(self, text: Expression) -> Expression:
        digits = sa.func.to_hex(sa.func.sha256(sa.func.to_utf8(text)))
        return sa.func.from_base(sa.func.substr(digits, 1, 10), 16)


def _with_names(value: Any) -> Any:
    """Turns each ROW in a value into a dict, where the driver has a tuple with the names aside."""
    if isinstance(value, tuple):
        names = value.__annotations__["names"]
        value = dict(zip(names, value, strict=True)) if all(names) else list(value)
    if isinstance(value, dict):
        return {key: _with_names(member) for key, member in value.items()}
    return list(map(_with_names, value)) if isinstance(value, list) else value
