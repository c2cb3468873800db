"""SQL Server 2017 and later, and Azure SQL, through pyodbc."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from math import ceil
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.mssql.base import MSDialect, MSSQLCompiler

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.catalog_reader import in_key_order
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import LOCK_SECONDS, NEEDS_A_BROWSER, Fault, Row, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import FLOATS, TEMPORAL, Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION, CONNECT_SECONDS

# `timestamp` is left out on purpose: in SQL Server it is a row's version number.
KINDS = {
    "date": Kind.DATE,
    **dict.fromkeys(("datetime", "datetime2", "smalldatetime"), Kind.TIMESTAMP),
    "datetimeoffset": Kind.INSTANT,
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), Kind.INTEGER),
    **dict.fromkeys(("decimal", "numeric", "money", "smallmoney"), Kind.DECIMAL),
    "real": Kind.FLOAT32,
    "float": Kind.FLOAT,
    "bit": Kind.BOOLEAN,
    **dict.fromkeys(("char", "nchar", "varchar", "nvarchar", "text", "ntext"), Kind.TEXT),
}
# The first and the last day of the types that do not reach from the year 1 to 9999.
RANGES = {
    "datetime": (date(1753, 1, 1), date.max),
    "smalldatetime": (date(1900, 1, 1), date(2079, 6, 6)),
}
# A datetime moves in steps of 1/300 s, so only two of its three digits are to be trusted.
SCALES = {"money": 4, "smallmoney": 4, "datetime": 2}
# The types that pyodbc cannot read. A query's description names them; the catalogue does not, so
# `_column` calls them CLR.
CLR_TYPES = ("CLR", "geography", "geometry", "hierarchyid")
# A connection that broke during the login, and what Microsoft lists as transient in Azure SQL.
TRANSIENT_NUMBERS = (233, 615, 926, 4060, 4221, 40197, 40501, 40613, 49918, 49919, 49920)
# The ODBC keywords that choose a login. SQLAlchemy overlooks most of them if the URL has no user.
LOGIN_OPTIONS = ("authentication", "uid")
# Even binary collations ignore trailing spaces, so text gets this ending until it is read.
END = "|rowcall"
# A cast to VARCHAR keeps the collation of its input, so under this one it gives UTF-8. It came with
# SQL Server 2019. A text gets it once, since a second COLLATE on top is refused.
UTF8 = "Latin1_General_100_BIN2_UTF8"
HAS_UTF8 = f"SELECT name FROM sys.fn_helpcollations() WHERE name = '{UTF8}'"
AS_UTF8 = "CAST({} AS VARCHAR(MAX))"
AS_BYTES = "CAST({} AS VARBINARY(MAX))"
AS_HEX = "CONVERT(VARCHAR(MAX), {}, 2)"
SHA256 = "HASHBYTES('SHA2_256', {})"
MICROSECONDS = "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), CAST({} AS DATETIME2))"
# The types that are hashed in SQL, beside text. A float would need LN, and a datetime has more
# digits there than the driver gives.
HASHED_KINDS = (Kind.INTEGER, Kind.DECIMAL, Kind.BOOLEAN, Kind.DATE, Kind.INSTANT)
HASHED_TYPES = ("datetime2", "smalldatetime", "uuid", "varbinary")
# The styles of CONVERT that lose no digit. Without one, money keeps only two of its four.
STYLES = {Kind.DECIMAL: 2, Kind.DATE: 23, Kind.TIMESTAMP: 121, Kind.INSTANT: 121}
OBJECTS = """
FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id {}
WHERE o.type IN ('U', 'V') AND s.name = {{0}}"""
ENTRIES = "SELECT s.name, o.name, RTRIM(o.type), o.is_ms_shipped" + OBJECTS.format("")
COLUMNS = """
SELECT o.name, c.name, TYPE_NAME(c.system_type_id), c.scale, c.is_nullable,
    (SELECT COUNT(*) FROM sys.indexes i
        JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
        WHERE i.object_id = o.object_id AND k.column_id = c.column_id AND k.key_ordinal = 1
            AND i.type IN (1, 2) AND i.has_filter = 0 AND i.is_disabled = 0),
    (SELECT k.key_ordinal FROM sys.indexes i
        JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
        WHERE i.object_id = o.object_id AND k.column_id = c.column_id AND i.is_primary_key = 1)"""
DESCRIPTION = """
SELECT name, system_type_name FROM sys.dm_exec_describe_first_result_set({}, NULL, 0)
ORDER BY column_ordinal"""


class WideCompiler(MSSQLCompiler):
    """Widens COUNT, and SUM of an int, which would overflow at 2^31."""

    def visit_count_func(self, function: sa.Function[Any], **options: Any) -> str:
        return self.process(sa.func.count_big(*function.clauses), **options)

    def visit_sum_func(self, function: sa.Function[Any], **options: Any) -> str:
        (amount,) = function.clauses
        if isinstance(amount.type, sa.Integer):
            amount = sa.cast(amount, sa.Numeric(38, 0))
        return f"sum({self.process(amount, **options)})"


class WideDialect(MSDialect):
    statement_compiler = WideCompiler


class Sessions(base.Sessions):
    extra = "sqlserver"
    # pyodbc gives the SQLSTATE in square brackets, and the server's own number in round ones.
    faults = {
        **dict.fromkeys(("(229)", "(230)", "(916)"), Fault.DENIED),
        "[42S02]": Fault.MISSING_TABLE,
        "(1222)": Fault.LOCKED,
        # A deadlock, and a lost connection.
        **dict.fromkeys(("[40001]", "[08S01]"), Fault.TRANSIENT),
        **{f"({number})": Fault.TRANSIENT for number in TRANSIENT_NUMBERS},
    }
    remedies = {
        NEEDS_A_BROWSER: "use a password, a service principal or a managed identity",
        "certificate verify failed": "add the server's CA to those that this machine trusts, or "
        "skip the check with TrustServerCertificate=yes",
    }

    def engine(self) -> sa.Engine:
        is_pyodbc = self.connection.url.get_driver_name() == "pyodbc"
        defaults = {"APP": APPLICATION, "timeout": CONNECT_SECONDS} if is_pyodbc else {}
        engine = self.pooled_engine(defaults, isolation_level="AUTOCOMMIT")
        if is_pyodbc and any(map(self.option, LOGIN_OPTIONS)):
            sa.event.listen(engine, "do_connect", _without_windows_login)
        return engine

    def needs_a_browser(self) -> bool:
        return self.option("authentication") == "activedirectoryinteractive"

    def start_session(self, driver: Any) -> None:
        if self.connection.url.get_driver_name() == "pyodbc":
            driver.timeout = ceil(self.seconds)
        with closing(driver.cursor()) as cursor:
            # In a deadlock, the application's statement is the one that survives.
            cursor.execute(f"SET LOCK_TIMEOUT {LOCK_SECONDS * 1000}; SET DEADLOCK_PRIORITY LOW")
            if not self.option("language"):
                # Under many a login's own language, a `where` reads 2024-03-01 as 3 January.
                cursor.execute("SET LANGUAGE us_english")

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        for row in super().rows(session, sql, many=many):
            yield [value.removesuffix(END) if isinstance(value, str) else value for value in row]

    def code(self, error: BaseException) -> str | None:
        """Gives the SQLSTATE, which pyodbc raises before the message."""
        is_of_pyodbc = type(error).__module__ == "pyodbc" and len(error.args) == 2
        return str(error.args[0]) if is_of_pyodbc else None

    def message(self, error: BaseException) -> str:
        # pyodbc raises (SQLSTATE, message), and the message repeats the SQLSTATE.
        is_pair = len(error.args) == 2 and isinstance(error.args[1], str)
        return error.args[1] if is_pair else super().message(error)


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SELECT name FROM sys.schemas"
    columns_query = COLUMNS + OBJECTS.format("JOIN sys.columns c ON c.object_id = o.object_id")
    columns_query += " AND o.name IN ({1}) ORDER BY c.column_id"
    default_schema = "SCHEMA_NAME()"

    def entries(self, schema: str | None) -> list[Entry]:
        return [
            Entry(owner, name, Form.of(is_part=shipped, is_view=form == "V"))
            for owner, name, form, shipped in self.rows(ENTRIES.format(self.schema_sql(schema)))
        ]

    def from_fields(self, entry: Entry, fields: Sequence[Row]) -> Relation:
        columns = [self._on_this_server(_column(*field[:-1])) for field in fields]
        key = in_key_order((row[0], row[-1]) for row in fields)
        return self.relation(entry, columns, key)

    def columns_of(self, from_sql: str) -> list[Column]:
        sql = f"SELECT * FROM {from_sql} WHERE 1 = 0"
        # Only running it raises its errors, and only the server tells the date types apart.
        list(self.rows(sql))
        fields = self.rows(DESCRIPTION.format(self.spelling.text_literal(sql)))
        columns = [_column(name, type_name) for name, type_name in fields]
        return list(map(self._on_this_server, columns))

    def _on_this_server(self, column: Column) -> Column:
        return replace(column, lacks_utf8=column.kind is Kind.TEXT and not self._has_utf8)

    @cached_property
    def _has_utf8(self) -> bool:
        return bool(list(self.rows(HAS_UTF8)))


class PlusFunctions(Functions):
    def glued(self, *texts: str) -> str:
        """Joins with a plus, since CONCAT skips NULL. Without a MAX type it would cut the text."""
        return f"(CAST('' AS NVARCHAR(MAX)) + {' + '.join(texts)})"


class Spelling(base.Spelling):
    reaches_other_catalogs = True
    can_hash = True
    pads_decimals = True
    uses_indexes = True
    rounds_times = True
    has_booleans = False
    functions = PlusFunctions(
        digits="CAST({} AS VARCHAR(50))",
        # LEN would count characters, and leave out trailing spaces.
        size=f"DATALENGTH({AS_UTF8})",
        # RTRIM takes only spaces before SQL Server 2022. Other characters are only ever trimmed
        # from numbers, which have no spaces of their own.
        without_trailing="REPLACE(RTRIM(REPLACE({0}, '{1}', ' ')), ' ', '{1}')",
        trimmed="LTRIM(RTRIM({}))",
        character="NCHAR({code})",
        hex=AS_HEX.format(AS_BYTES.format(AS_UTF8)),
        sha256=f"LOWER({AS_HEX.format(SHA256.format(AS_UTF8))})",
        sha256_of_bytes=f"LOWER({AS_HEX.format(SHA256)})",
        microseconds=MICROSECONDS.format("SWITCHOFFSET({}, '+00:00')"),
        wall_microseconds=MICROSECONDS,
    )

    @cached_property
    def dialect(self) -> sa.Dialect:
        return WideDialect(paramstyle="named")  # type: ignore[no-untyped-call]

    def column(self, column: Column) -> Expression:
        """Gives an integer column its type, so that the compiler knows which sums to widen."""
        type_ = sa.Integer() if column.kind is Kind.INTEGER else None
        return sa.literal_column(self.value_of(column), type_)

    def over_no_rows(self, sql: str) -> str:
        """Has it compiled only. As a subquery, each of its columns would need a name."""
        return self.tagged(f"EXEC sp_describe_first_result_set {self.text_literal(sql)}")

    def text_literal(self, text: str) -> str:
        return "N" + super().text_literal(text)

    def time_literal(self, value: date, column: Column) -> str:
        """Casts to the column's own type, since a finer one would make it read every partition."""
        if not isinstance(value, datetime):
            return f"CAST('{value}' AS DATE)"
        if not _can_hold(column, value):
            return f"CAST('{value.isoformat()}' AS DATETIME2)"
        # With the T, every language reads it alike. The older types refuse over three decimals.
        text = value.isoformat(timespec="milliseconds" if column.type_name in RANGES else "auto")
        return f"CAST('{text}' AS {column.type_name.upper()})"

    def exact(self, column: Column) -> Expression:
        if column.type_name in CLR_TYPES:
            return sa.literal_column(f"CAST({self.value_of(column)} AS VARBINARY(MAX))")
        if column.kind is not Kind.TEXT and column.type_name != "xml":
            return self.column(column)
        text = f"CAST({self.value_of(column)} AS NVARCHAR(MAX))"
        if column.type_name.startswith(("char", "nchar")):
            text = f"RTRIM({text})"
        return sa.literal_column(f"({text} + N'{END}') COLLATE Latin1_General_BIN2")

    def can_write(self, column: Column, other: Column) -> bool:
        if column.kind is Kind.TEXT:
            return not column.lacks_utf8
        is_hashed = column.kind in HASHED_KINDS or column.type_name.startswith(HASHED_TYPES)
        return is_hashed and other.kind not in FLOATS

    def key_text(self, column: Column) -> Expression:
        name = self.value_of(column)
        if column.kind is not Kind.TEXT:
            return sa.literal_column(f"CONVERT(VARCHAR(50), {name}, {STYLES.get(column.kind, 0)})")
        stored = f"CAST({name} AS NVARCHAR(MAX))"
        if column.type_name.startswith(("char", "nchar")):
            stored = f"RTRIM({stored})"
        text = f"{stored} COLLATE {UTF8}"
        # UTF-8 cannot hold half a surrogate pair, so a text with one is written as its bytes.
        survives = f"CAST({AS_UTF8.format(text)} AS NVARCHAR(MAX)) = {text}"
        spelt = self.functions.glued("'?utf16 '", AS_HEX.format(AS_BYTES.format(stored)))
        return sa.literal_column(f"CASE WHEN {survives} THEN {text} ELSE {spelt} END")

    def matches(self, text: Expression, pattern: str) -> Expression:
        """Takes only a whole text's pattern of classes and their repeats, which LIKE can spell."""
        whole = pattern.removeprefix("^").removesuffix("$")
        repeat = r"(\[[^]]+\])\{([0-9]+)\}"
        return text.like(re.sub(repeat, lambda found: found[1] * int(found[2]), whole))

    def hash_of(self, text: Expression) -> Expression:
        digest = SHA256.format(AS_UTF8.format(self.sql_of(text)))
        return sa.literal_column(f"CAST(0x000000 + SUBSTRING({digest}, 1, 5) AS BIGINT)")

    def hex_of(self, column: Column) -> Expression:
        return sa.literal_column(AS_HEX.format(self.value_of(column)))

    def bytes_literal(self, digits: str) -> str:
        return f"0x{digits}"


def _without_windows_login(_dialect: object, _record: object, listed: list[str], _: object) -> None:
    """Removes the login that SQLAlchemy adds to a URL without a user, which excludes any other."""
    listed[0] = listed[0].replace(";Trusted_Connection=Yes", "")


def _can_hold(column: Column, value: datetime) -> bool:
    """Tells whether a cast to the column's type would neither refuse the value nor move it."""
    first, last = RANGES.get(column.type_name, (date.min, date.max))
    loses_seconds = column.type_name == "smalldatetime" and value.second > 0
    return column.kind in TEMPORAL and first <= value.date() <= last and not loses_seconds


def _column(
    name: str, type_name: str | None, scale: int | None = None, nullable: int = 1, indexes: int = 0
) -> Column:
    shown = "uuid" if type_name == "uniqueidentifier" else type_name or "CLR"
    if shown in ("datetime2", "datetimeoffset") and scale is not None:
        shown += f"({scale})"
    kind = KINDS.get(shown.partition("(")[0], Kind.OTHER)
    shown = "binary" if shown == "timestamp" else shown
    scale = SCALES.get(shown, scale if kind is Kind.DECIMAL or shown == "time" else None)
    return Column(name, kind, shown, bool(nullable), bool(indexes), declared_scale=scale)
