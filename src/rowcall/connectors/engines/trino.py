"""Trino. It takes one statement at a time, and ours is always a SELECT."""

from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import NEEDS_A_BROWSER, Fault, Row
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
# Its functions stop at milliseconds, so the fraction is taken from the text.
PRECISELY = "CAST({0} AS TIMESTAMP(6) WITH TIME ZONE)"
MICROSECONDS = (
    f"(CAST(to_unixtime(date_trunc('second', {PRECISELY})) AS BIGINT) * 1000000"
    f" + CAST(regexp_extract(CAST({PRECISELY} AS VARCHAR), '[.]([0-9]+)', 1) AS BIGINT))"
)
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

    def message(self, error: BaseException) -> str:
        if name := getattr(error, "error_name", None):
            return f"{name}: {getattr(error, 'message', '')}"
        return super().message(error)

    def fault(self, error: BaseException) -> Fault:
        from trino.exceptions import HttpError, TrinoConnectionError

        if isinstance(error, TrinoConnectionError | HttpError):
            return Fault.OTHER if "error 40" in str(error) else Fault.TRANSIENT
        return FAULTS.get(getattr(error, "error_name", ""), Fault.OTHER)


class CatalogReader(base.SqlCatalogReader):
    kinds = KINDS
    schemas_query = "SHOW SCHEMAS"
    columns_query = COLUMNS

    def described(self, field: Row) -> Column:
        name, type_name = field[0], field[1].replace(", ", ",")
        if type_name.startswith("timestamp") and type_name.endswith("with time zone"):
            return Column(name, Kind.INSTANT, type_name)
        return super().described((name, type_name))


class Spelling(base.Spelling):
    has_regexp = can_hash = guards_partitions = pads_decimals = rounds_times = casts_uuids = True
    functions = Functions(
        size="length(to_utf8({}))",
        md5="lower(to_hex(md5(to_utf8({}))))",
        md5_of_bytes="lower(to_hex(md5({})))",
        microseconds=MICROSECONDS,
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
        is_padded = column.type_name.startswith("char")
        return self.key_text(column) if is_padded else self.column(column)

    def key_text(self, column: Column) -> Expression:
        text = super().key_text(column)
        return sa.func.rtrim(text) if column.type_name.startswith("char") else text

    def hash_of(self, text: Expression) -> Expression:
        digits = sa.func.to_hex(sa.func.md5(sa.func.to_utf8(text)))
        return sa.func.from_base(sa.func.substr(digits, 1, 10), 16)
