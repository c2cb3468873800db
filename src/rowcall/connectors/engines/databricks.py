"""Databricks SQL warehouses, through databricks-sqlalchemy."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import takewhile
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import NEEDS_A_BROWSER, Fault, Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION
from rowcall.errors import CountError

KINDS = {
    "date": Kind.DATE,
    "timestamp_ntz": Kind.TIMESTAMP,
    "timestamp": Kind.INSTANT,
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), Kind.INTEGER),
    "decimal": Kind.DECIMAL,
    "float": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(("string", "varchar", "char"), Kind.TEXT),
}
# An error's cause may take several lines. After it come the statement, its plan or a stack trace.
AFTER_THE_CAUSE = re.compile(r"SQLSTATE: |\n== |;\n|\n\s+at |\nJVM stacktrace")
# By auth_type. With any other, the credentials decide.
OPENS_A_BROWSER = {"databricks-oauth": True, "azure-oauth": True, "azure-sp-m2m": False}
# The driver reads a service principal's OAuth credentials only through its kernel, an extra.
NEED_THE_KERNEL = ("oauth_client_secret", "oauth_jwt_key_file")
# The driver allows no shorter pause between retries, and no more of them.
SHORTEST_PAUSE = 5
MOST_RETRIES = 60
# The driver gives a map as a list of pairs, and a variant in its binary form.
HAS_NO_PYTHON_TYPE = re.compile(r"\bmap<|(^|[<:])variant\b")
# Without these, to_json leaves out a field that is NULL and cuts times to milliseconds.
WHOLE_JSON = (
    "map('ignoreNullFields', 'false', 'timeZone', 'UTC', "
    "'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


class Sessions(base.Sessions):
    extra = "databricks"
    faults = {
        **dict.fromkeys(("INSUFFICIENT_PERMISSIONS", "PERMISSION_DENIED"), Fault.DENIED),
        "[TABLE_OR_VIEW_NOT_FOUND]": Fault.MISSING_TABLE,
        "Invalid SessionHandle": Fault.TRANSIENT,
    }
    remedies = {
        NEEDS_A_BROWSER: "give a token as the password, or a service principal in connect_args",
        **dict.fromkeys(
            ("too many 503 error responses", "max retry duration"),
            "check the warehouse; if it is slow to start, raise the connection's timeout",
        ),
    }

    def engine(self) -> sa.Engine:
        # The driver would retry for 15 minutes. Its error names the cause only if the retries run
        # out before their time does.
        pause = max(SHORTEST_PAUSE, self.seconds / MOST_RETRIES)
        defaults = {
            "enable_telemetry": False,
            "user_agent_entry": APPLICATION,
            # Through pandas, NaN would become NULL, and each small batch of rows would be slow.
            "_disable_pandas": True,
            "_retry_delay_max": pause,
            "_retry_stop_after_attempts_count": max(1, int(self.seconds / pause) - 1),
            "_retry_stop_after_attempts_duration": self.wait_seconds,
            "_socket_timeout": self.wait_seconds,
            "use_kernel": self._uses_kernel,
        }
        return self.pooled_engine(defaults)

    @property
    def _uses_kernel(self) -> bool:
        given = self.connection.connect_args
        return bool(given.get("use_kernel", any(map(given.get, NEED_THE_KERNEL))))

    def how_to_install(self) -> str:
        if self._uses_kernel:
            return 'run: pip install databricks-sqlalchemy "databricks-sql-connector[kernel]"'
        return super().how_to_install()

    def needs_a_browser(self) -> bool:
        """The driver falls back on a browser whenever it finds no other login."""
        given = self.connection.connect_args
        if given.get("auth_type") in OPENS_A_BROWSER:
            return OPENS_A_BROWSER[given["auth_type"]]
        logins = ["access_token", "_use_cert_as_auth"]
        if self._uses_kernel:
            logins += NEED_THE_KERNEL
        has_token = self.connection.url.password or self.connection.password_file
        return not (has_token or any(map(given.get, logins)))

    def add_arguments(self, arguments: dict[str, Any]) -> None:
        arguments["session_configuration"] = {
            "STATEMENT_TIMEOUT": str(ceil(self.seconds)),
            "TIMEZONE": "UTC",
            # Else a sum that overflows wraps around.
            "ANSI_MODE": "true",
            **arguments.get("session_configuration", {}),
        }

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        if cursor := self.running.get(id(driver)):
            cursor.cancel()
        if not cursor or cursor.active_command_id is None:
            raise CountError(
                "the warehouse has not yet named the statement that is to be cancelled"
            )

    def code(self, error: BaseException) -> str | None:
        """Reads the error's class from the brackets with which Spark starts its text."""
        found = re.match(r"\s*\[([A-Z_.]+)\]", str(error))
        return found[1] if found else None

    def message(self, error: BaseException) -> str:
        return AFTER_THE_CAUSE.split(str(error))[0].strip()


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SHOW SCHEMAS"
    # A cursor's description calls both kinds of timestamp by one name.
    probe = "DESCRIBE QUERY SELECT * FROM {0}"

    def entries(self, schema: str | None) -> list[Entry]:
        return self.entries_in(None, schema)

    def entries_in(self, catalog: str | None, schema: str | None) -> list[Entry]:
        """Lists tables with SHOW, since the Hive metastore has no information schema."""
        place = f" IN {self.spelling.qualified(catalog, schema)}" if schema else ""
        # SHOW VIEWS reaches only the session's own catalog.
        views = set() if catalog else {row[1] for row in self.rows(f"SHOW VIEWS{place}")}
        names = {row[1] for row in self.rows(f"SHOW TABLES{place}")} | views
        return [
            Entry(schema, n, Form.VIEW if n in views else Form.TABLE, catalog)
            for n in sorted(names)
        ]

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        return [self._describe(entry) for entry in entries]

    def _describe(self, entry: Entry) -> Relation:
        """Asks for the table's own types, since a query calls a padded CHAR a string."""
        rows = list(
            self.rows(f"DESCRIBE TABLE {self.spelling.qualified(entry.schema, entry.name)}")
        )
        # After the columns come headings without a type, such as that of the partitions.
        return self.from_fields(entry, list(takewhile(lambda row: row[1], rows)))

    def described(self, field: Row) -> Column:
        name, type_name = field[:2]
        bare = type_name.partition("(")[0].partition(" collate ")[0]
        return Column(name, KINDS.get(bare, Kind.OTHER), type_name)


class Spelling(base.Spelling):
    reaches_other_catalogs = True
    has_regexp = True
    can_hash = True
    float_is_narrow = True
    functions = Functions(
        character="decode(unhex('{utf8}'), 'UTF-8')",
        hex_of_base64="hex(unbase64({}))",
        digits="CAST({} AS STRING)",
        microseconds="unix_micros({})",
        wall_microseconds=(
            "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({} AS TIMESTAMP_NTZ))"
        ),
    )

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def time_literal(self, value: date, column: Column) -> str:
        return f"{column.type_name.upper()} '{value}'"

    def matches(self, text: Expression, pattern: str) -> Expression:
        # It refuses most collations.
        return sa.func.regexp_like(self.as_text(text), pattern)

    def exact(self, column: Column) -> Expression:
        """Groups text as bytes, since a collation may ignore letter case and trailing spaces."""
        value = self.column(column)
        if HAS_NO_PYTHON_TYPE.search(column.type_name):
            return sa.func.to_json(value, sa.literal_column(WHOLE_JSON))
        return sa.cast(value, sa.BINARY) if column.kind is Kind.TEXT else value

    def as_text(self, value: Expression) -> Expression:
        """Drops the collation, which a cast would keep, and which TRIM and REPLACE follow."""
        return sa.literal_column(f"(CAST({self.sql_of(value)} AS STRING) COLLATE UTF8_BINARY)")

    def key_text(self, column: Column) -> Expression:
        if column.kind is Kind.TEXT:
            return self.as_text(self.column(column))
        return super().key_text(column)

    def hash_of(self, text: Expression) -> Expression:
        return sa.cast(
            sa.func.conv(sa.func.left(sa.func.sha2(text, 256), 10), 16, 10), sa.BigInteger
        )
