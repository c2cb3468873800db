"""Amazon Redshift, through sqlalchemy-redshift."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from decimal import localcontext
from functools import cached_property
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.config.connection import Connection
from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import NEEDS_A_BROWSER, Fault, Row, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Entry, Kind
from rowcall.core.model.measures import EXACT
from rowcall.database import APPLICATION

DRIVER = "redshift+redshift_connector"
TYPES = {
    1082: ("date", Kind.DATE),
    1114: ("timestamp", Kind.TIMESTAMP),
    1184: ("timestamptz", Kind.INSTANT),
    **dict.fromkeys((20, 21, 23), ("integer", Kind.INTEGER)),
    1700: ("numeric", Kind.DECIMAL),
    700: ("real", Kind.FLOAT32),
    701: ("double precision", Kind.FLOAT),
    16: ("boolean", Kind.BOOLEAN),
    1042: ("char", Kind.TEXT),
    1083: ("time", Kind.OTHER),
    4000: ("super", Kind.OTHER),
    6551: ("varbyte", Kind.OTHER),
    **dict.fromkeys((19, 25, 1043), ("varchar", Kind.TEXT)),
}
FAULTS = {"42P01": Fault.MISSING_TABLE, "42501": Fault.DENIED, "40P01": Fault.TRANSIENT}
# Trailing blanks count for nothing in a comparison, so text gets this ending until it is read.
END = "|rowcall"
# The driver takes bytes for UTF-8, so they travel as hex digits with this ending.
END_OF_BYTES = "|rowcall hex"
# Columns of different collations cannot be joined into one text.
CASE_SENSITIVE = "COLLATE({}, 'case_sensitive')"
# Beyond these years, and at infinity, the difference may overflow.
MICROSECONDS = (
    "CASE WHEN {0} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999' THEN "
    "DATEDIFF(microsecond, TIMESTAMP '1970-01-01', CAST({0} AS TIMESTAMP)) END"
)
# To read some views and datashares, the server writes to its own catalogue, and may refuse so.
IS_READ_ONLY = "transaction is read-only"
STARTS_A_SELECT = re.compile(rf"\s*(/\* {APPLICATION} \*/ )?SELECT\s")
ENTRIES = """
SELECT table_name, table_type FROM svv_tables
WHERE table_catalog = current_database() AND table_schema = {}"""


class Sessions(base.Sessions):
    extra = "redshift"
    enforces_timeout = True
    # The driver's own errors have no code. These are its words for a lost connection.
    faults = dict.fromkeys(
        ("BrokenPipe", "communication error", "connection is closed"), Fault.TRANSIENT
    )
    remedies = {NEEDS_A_BROWSER: "use a password, or IAM with the credentials of a role"}

    def __init__(self, connection: Connection) -> None:
        if connection.url.drivername == "redshift":
            connection = replace(connection, url=connection.url.set(drivername=DRIVER))
        super().__init__(connection)

    def engine(self) -> sa.Engine:
        defaults: dict[str, Any] = {"application_name": APPLICATION}
        if self.connection.url.drivername == DRIVER:
            # The socket's only timeout: it covers the login, and the wait for each answer.
            defaults["timeout"] = self.wait_seconds
        return self.pooled_engine(defaults, isolation_level="AUTOCOMMIT")

    def needs_a_browser(self) -> bool:
        return self.option("credentials_provider").rpartition(".")[2].startswith("browser")

    def start_session(self, driver: Any) -> None:
        settings = {
            "statement_timeout": ceil(self.seconds * 1000),
            "query_group": f"'{APPLICATION}'",
            "timezone": "'UTC'",
            # A user's own values could make a float lose digits, or a date change its form.
            "extra_float_digits": 2,
            "datestyle": "'ISO, MDY'",
            # Else even a quoted name is read in lower case.
            "enable_case_sensitive_identifier": "true",
            "describe_field_name_in_uppercase": "off",
        }
        with closing(driver.cursor()) as cursor:
            for name, value in settings.items():
                cursor.execute(f"SET {name} TO {value}")
            cursor.execute("SELECT pg_backend_pid()")
            self.running[id(driver)] = cursor.fetchone()[0]

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        for row in self._ask(session, sql)[1]:
            yield [_unmarked(value) if isinstance(value, str) else value for value in row]

    def fields(self, session: sa.Connection, sql: str) -> Sequence[Any]:
        return self._ask(session, sql)[0]

    def _ask(self, session: sa.Connection, sql: str) -> tuple[Sequence[Row], Sequence[Row]]:
        """Gives a statement's fields and all its rows; the driver cannot stream an answer.

        A SELECT that the read-only transaction refuses is sent again in an ordinary one. Neither is
        ever committed.
        """
        # The driver rounds decimals to the precision of the context.
        with closing(session.connection.cursor()) as cursor, localcontext(EXACT):
            cursor.execute("BEGIN READ ONLY")
            try:
                cursor.execute(sql)
            except Exception as error:
                if IS_READ_ONLY not in str(error) or not STARTS_A_SELECT.match(sql):
                    raise
                cursor.execute("ROLLBACK")
                cursor.execute("BEGIN")
                cursor.execute(sql)
            answer = _described(cursor), cursor.fetchall()
            cursor.execute("ROLLBACK")
        return answer

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        """Ends the query's session, since a query in a transaction may ignore a mere cancel."""
        with engine.connect() as other:
            other.exec_driver_sql(f"SELECT pg_terminate_backend({self.running[id(driver)]:d})")

    def message(self, error: BaseException) -> str:
        if fields := _server_fields(error):
            # The message, and the detail that may follow it.
            return " ".join(fields.get(name, "") for name in "MD").strip()
        return ": ".join(map(str, error.args)).partition("\n")[0]

    def code(self, error: BaseException) -> str | None:
        return _server_fields(error).get("C")

    def fault(self, error: BaseException) -> Fault:
        if state := self.code(error):
            return FAULTS.get(state, Fault.OTHER)
        return Fault.TRANSIENT if isinstance(error, ConnectionError) else super().fault(error)


class CatalogReader(base.SqlCatalogReader):
    """Probes each table for its columns, which works for late-binding and external ones too."""

    schemas_query = "SELECT nspname FROM pg_namespace"
    entries_query = ENTRIES

    def entries(self, schema: str | None) -> list[Entry]:
        if not schema:
            [(schema,)] = self.rows("SELECT current_schema()")
        # There is no current schema if the user may not use any on the search path. Its tables
        # still exist, so look in the default one.
        return super().entries(schema or "public")

    def described(self, field: Row) -> Column:
        type_name, kind = TYPES.get(field[1], (f"OID {field[1]}", Kind.OTHER))
        scale = field[2] if kind is Kind.DECIMAL else None
        return Column(field[0], kind, type_name, declared_scale=scale)


class Spelling(base.Spelling):
    # Regular expressions stay off: rowcall sends them with SUBSTR, which is refused on a table.
    can_hash = True
    has_backslash_escapes = True
    rounds_times = True
    functions = Functions(
        digits=CASE_SENSITIVE.format("CAST({} AS VARCHAR)"),
        without_trailing="rtrim({}, '{}')",
        trimmed="trim({}, ' ')",
        hex=CASE_SENSITIVE.format("from_varbyte(to_varbyte({}, 'utf8'), 'hex')"),
        sha256=CASE_SENSITIVE.format("sha2({}, 256)"),
        sha256_of_bytes=None,
        microseconds=MICROSECONDS,
    )

    @cached_property
    def dialect(self) -> sa.Dialect:
        # The compiler for Amazon's driver writes a remainder as %%, whatever the paramstyle.
        return sa.make_url("redshift+psycopg2://").get_dialect()(paramstyle="named")  # type: ignore[call-arg]

    def time_literal(self, value: date, column: Column) -> str:
        return f"CAST('{value}' AS {column.type_name.upper()})"

    def exact(self, column: Column) -> Expression:
        if column.holds_bytes:
            return self.hex_of(column).concat(END_OF_BYTES)
        # The driver moves dates before 1582, and may lose a microsecond of a time.
        as_text = column.kind is Kind.TEXT or column.type_name in ("date", "time")
        return self.key_text(column).concat(END) if as_text else self.column(column)

    def key_text(self, column: Column) -> Expression:
        value = self.column(column)
        # TEXT is VARCHAR(256) here, and a cast to it cuts.
        text = sa.cast(
            sa.func.rtrim(value) if column.type_name == "char" else value, sa.String(65535)
        )
        return sa.func.collate(text, "case_sensitive")

    def hex_of(self, column: Column) -> Expression:
        return sa.func.collate(sa.func.from_varbyte(self.column(column), "hex"), "case_sensitive")

    def bytes_literal(self, digits: str) -> str:
        return f"from_hex('{digits}')"

    def hash_of(self, text: Expression) -> Expression:
        return sa.func.strtol(sa.func.left(sa.func.sha2(text, 256), 10), 16)


def _unmarked(text: str) -> str | bytes:
    if text.endswith(END_OF_BYTES):
        return bytes.fromhex(text.removesuffix(END_OF_BYTES))
    return text.removesuffix(END)


def _described(cursor: Any) -> list[Row]:
    """Gives each column's name, type and scale. Amazon's driver has the last only in its `ps`."""
    if not hasattr(cursor, "ps"):
        return [(field[0], field[1], field[5]) for field in cursor.description]
    modifiers = [column["type_modifier"] for column in cursor.ps["row_desc"]]
    return [
        (field[0], field[1], (modifier - 4) & 0xFFFF if modifier >= 0 else None)
        for field, modifier in zip(cursor.description, modifiers, strict=True)
    ]


def _server_fields(error: BaseException) -> dict[str, str]:
    """Gives the fields of an error that the server sent, by their letters in its protocol."""
    return error.args[0] if error.args and isinstance(error.args[0], dict) else {}
