"""Snowflake, through snowflake-sqlalchemy."""

import os
from collections.abc import Sequence
from contextlib import closing
from datetime import date, datetime
from decimal import localcontext
from itertools import islice
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import FETCH_SIZE, NEEDS_A_BROWSER, Fault, Row, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Entry, Kind, Relation
from rowcall.core.model.measures import EXACT
from rowcall.database import APPLICATION
from rowcall.errors import CountError

KINDS = {
    "DATE": Kind.DATE,
    "TIMESTAMP_NTZ": Kind.TIMESTAMP,
    **dict.fromkeys(("TIMESTAMP_LTZ", "TIMESTAMP_TZ"), Kind.INSTANT),
    "DECFLOAT": Kind.DECIMAL,
    "FLOAT": Kind.FLOAT,
    "BOOLEAN": Kind.BOOLEAN,
    "TEXT": Kind.TEXT,
}
# The catalogue's name for each type that the driver names differently.
FIELD_TYPES = {"FIXED": "NUMBER", "REAL": "FLOAT"}
# A cast would use the session's formats, and by default drop the fraction of a second.
FORMATS = {"DATE": "YYYY-MM-DD", "TIME": "HH24:MI:SS.FF6"}
# Snowflake's defaults, in place of an account's own. They decide how a `where` reads a date, and
# how a VARIANT or a shape spells its contents.
SESSION_FORMATS = {
    "DATE_INPUT_FORMAT": "AUTO",
    "TIME_INPUT_FORMAT": "AUTO",
    "TIMESTAMP_INPUT_FORMAT": "AUTO",
    "BINARY_INPUT_FORMAT": "HEX",
    "DATE_OUTPUT_FORMAT": "YYYY-MM-DD",
    "TIME_OUTPUT_FORMAT": "HH24:MI:SS",
    "TIMESTAMP_NTZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF3",
    "TIMESTAMP_LTZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF3 TZHTZM",
    "TIMESTAMP_TZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF3 TZHTZM",
    "BINARY_OUTPUT_FORMAT": "HEX",
    "GEOGRAPHY_OUTPUT_FORMAT": "GeoJSON",
    "GEOMETRY_OUTPUT_FORMAT": "GeoJSON",
}
FAULTS = {
    # "Does not exist or not authorized": nothing proves a table missing here.
    **dict.fromkeys((2003, 3001), Fault.DENIED),
    # The session, or its token, has expired.
    **dict.fromkeys((390111, 390112, 390114), Fault.TRANSIENT),
}
COLUMNS = """
SELECT table_name, column_name, data_type, numeric_scale FROM information_schema.columns
WHERE table_schema = {} AND table_name IN ({}) ORDER BY ordinal_position"""


class Sessions(base.Sessions):
    extra = "snowflake"
    enforces_timeout = True
    remedies = {NEEDS_A_BROWSER: "use a key pair, with private_key_file in connect_args"}

    def engine(self) -> sa.Engine:
        # Else the driver asks each cloud's metadata address where it is running.
        os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        # The driver would retry a login for two minutes, and a statement for ever.
        limits = ("login_timeout", "query_timeout", "request_timeout")
        return self.pooled_engine(dict.fromkeys(limits, self.wait_seconds))

    def needs_a_browser(self) -> bool:
        return self.option("authenticator") in ("externalbrowser", "oauth_authorization_code")

    def add_arguments(self, arguments: dict[str, Any]) -> None:
        arguments["session_parameters"] = {
            "QUERY_TAG": APPLICATION,
            "STATEMENT_TIMEOUT_IN_SECONDS": ceil(self.seconds),
            "ABORT_DETACHED_QUERY": True,
            "CLIENT_TELEMETRY_ENABLED": False,
            "TIMEZONE": "UTC",
            # An account's own values would cut answers short, and misread names.
            "ROWS_PER_RESULTSET": 0,
            "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
            **SESSION_FORMATS,
            **arguments.get("session_parameters", {}),
            # The server then refuses text that holds a second statement.
            "MULTI_STATEMENT_COUNT": 1,
        }

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        rows = super().rows(session, sql, many=many)
        while batch := _unrounded_batch(rows):
            yield from batch

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        with closing(driver.cursor()) as cursor:
            cursor.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({driver.session_id:d})")

    def message(self, error: BaseException) -> str:
        """Gives every line, since the first may say only "SQL compilation error:"."""
        return str(error)

    def code(self, error: BaseException) -> int | None:
        return getattr(error, "errno", None)

    def fault(self, error: BaseException) -> Fault:
        return FAULTS.get(self.code(error) or 0, Fault.OTHER)


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SELECT schema_name FROM information_schema.schemata"
    columns_query = COLUMNS
    probe = "SELECT * FROM {0} WHERE 1 = 0"

    def entries(self, schema: str | None) -> list[Entry]:
        if not schema:
            [(schema,)] = self.rows("SELECT CURRENT_SCHEMA()")
        if not schema:
            raise CountError("The session has no schema; set schema, and check the role's rights")
        return super().entries(schema)

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        """Leaves to `columns_of` the tables with times, whose digits the catalogue leaves out."""
        return [
            relation
            for relation in super().relations(entries)
            if not any(column.type_name.startswith("TIME") for column in relation.columns)
        ]

    def from_fields(self, entry: Entry, fields: Sequence[Row]) -> Relation:
        return self.relation(entry, [_column(*field) for field in fields])

    def described(self, field: Row) -> Column:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        type_name = FIELD_ID_TO_NAME[field[1]]
        scale = field[5]
        # The driver calls a DECFLOAT FIXED too, but has no scale for it.
        if type_name == "FIXED" and scale is None:
            type_name = "DECFLOAT"
        return _column(field[0], FIELD_TYPES.get(type_name, type_name), scale)


class Spelling(base.Spelling):
    reaches_other_catalogs = True
    has_regexp = True
    can_hash = True
    has_backslash_escapes = True
    hex_function = "hex_encode"
    functions = Functions(
        without_trailing="rtrim({}, '{}')",
        trimmed="trim({}, ' ')",
        hex_of_base64="hex_encode(try_base64_decode_binary({}))",
        hex="hex_encode({})",
        sha256_of_bytes=None,
        microseconds="DATE_PART(EPOCH_MICROSECOND, {})",
        # A date has no such part.
        wall_microseconds="DATE_PART(EPOCH_MICROSECOND, CAST({} AS TIMESTAMP_NTZ))",
    )

    def quote(self, name: str) -> str:
        """Quotes a name as the catalogue stores it, so that a lower-case one stays so."""
        return '"' + name.replace('"', '""') + '"'

    def time_literal(self, value: date, column: Column) -> str:
        """Names the type and the format, which would otherwise be the session's choice."""
        if not isinstance(value, datetime):
            return f"TO_DATE('{value}', '{FORMATS['DATE']}')"
        text = value.isoformat(" ", "microseconds")
        offset = "TZH:TZM" if value.tzinfo else ""
        return f"TO_{column.type_name}('{text}', '{FORMATS['DATE']} {FORMATS['TIME']}{offset}')"

    def matches(self, text: Expression, pattern: str) -> Expression:
        return sa.func.regexp_like(_uncollated(text), pattern)

    def exact(self, column: Column) -> Expression:
        value = self.column(column)
        return _uncollated(value) if column.kind is Kind.TEXT else value

    def as_text(self, value: Expression) -> Expression:
        # A cast to a shorter VARCHAR raises an error.
        return sa.cast(value, sa.String)

    def key_text(self, column: Column) -> Expression:
        if column.type_name in FORMATS:
            return sa.func.to_char(self.column(column), FORMATS[column.type_name])
        return self.as_text(self.exact(column))

    def can_write(self, column: Column, other: Column) -> bool:
        # Its text may have an exponent.
        return column.type_name != "DECFLOAT"

    def hash_of(self, text: Expression) -> Expression:
        return sa.func.to_number(sa.func.left(sa.func.sha2(text, 256), 10), "X" * 10)


def _unrounded_batch(rows: Rows) -> list[Row]:
    """Takes the next rows exactly. The driver rounds a DECFLOAT to the precision of the context."""
    with localcontext(EXACT):
        return list(islice(rows, FETCH_SIZE))


def _uncollated(text: Expression) -> Expression:
    """Drops the collation, which may merge values and which regular expressions refuse."""
    return sa.func.collate(text, "")


def _column(name: str, type_name: str, scale: int | None) -> Column:
    kind = KINDS.get(type_name, Kind.OTHER)
    if type_name == "NUMBER":
        kind = Kind.DECIMAL if scale else Kind.INTEGER
    return Column(name, kind, type_name, declared_scale=scale)
