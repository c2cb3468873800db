"""SQL Server 2017 and later, and Azure SQL, through pyodbc."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from datetime import date
from functools import cached_property
from math import ceil
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.mssql.base import MSDialect, MSSQLCompiler

from rowcall.connectors.engines.base import LOCK_SECONDS, Backend, Expression, Fault, Rows
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION, CONNECT_SECONDS

# `timestamp` is not among them: here it is a row's version number.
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
LITERAL_TYPES = {Kind.DATE: "DATE", Kind.TIMESTAMP: "DATETIME2", Kind.INSTANT: "DATETIMEOFFSET"}
# pyodbc gives the SQLSTATE in square brackets, and the server's own number in round ones.
FAULTS = {
    **dict.fromkeys(("(229)", "(230)", "(916)"), Fault.DENIED),
    "[42S02]": Fault.MISSING_TABLE,
    "(1222)": Fault.LOCKED,
    # Deadlocks, lost connections, and a failover of Azure SQL.
    **dict.fromkeys(("[40001]", "[08S01]", "(40197)", "(40501)", "(40613)"), Fault.TRANSIENT),
}
# Even binary collations ignore trailing spaces, so text gets this ending until it is read.
END = "|rowcall"
OBJECTS = """
FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id {}
WHERE o.type IN ('U', 'V') AND s.name = {}"""
ENTRIES = "SELECT s.name, o.name, RTRIM(o.type), o.is_ms_shipped"
COLUMNS = """
SELECT o.name, c.name, TYPE_NAME(c.system_type_id), c.is_nullable,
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
    """COUNT, and SUM of an int, overflow at 2^31."""

    def visit_count_func(self, function: sa.Function[Any], **options: Any) -> str:
        return self.process(sa.func.count_big(*function.clauses), **options)

    def visit_sum_func(self, function: sa.Function[Any], **options: Any) -> str:
        (amount,) = function.clauses
        if isinstance(amount.type, sa.Integer):
            amount = sa.cast(amount, sa.Numeric(38, 0))
        return f"sum({self.process(amount, **options)})"


class WideDialect(MSDialect):
    statement_compiler = WideCompiler


class SQLServer(Backend):
    extra = "sqlserver"
    uses_indexes = True

    def engine(self) -> sa.Engine:
        is_pyodbc = self.connection.url.get_driver_name() == "pyodbc"
        defaults = {"APP": APPLICATION, "timeout": CONNECT_SECONDS} if is_pyodbc else {}
        engine = self.pooled_engine(defaults, isolation_level="AUTOCOMMIT")

        @sa.event.listens_for(engine, "connect")
        def start_session(driver: Any, _: object) -> None:
            if is_pyodbc:
                driver.timeout = ceil(self.seconds)
            with closing(driver.cursor()) as cursor:
                # In a deadlock, the application's statement is the one that survives.
                cursor.execute(f"SET LOCK_TIMEOUT {LOCK_SECONDS * 1000}; SET DEADLOCK_PRIORITY LOW")

        return engine

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        for row in super().rows(session, sql):
            yield [value.removesuffix(END) if isinstance(value, str) else value for value in row]

    def fault(self, error: BaseException) -> Fault:
        return next((fault for words, fault in FAULTS.items() if words in str(error)), Fault.OTHER)

    def schemas(self, session: sa.Connection) -> list[str]:
        return [name for (name,) in self.rows(session, "SELECT name FROM sys.schemas")]

    def entries(self, session: sa.Connection, schema: str | None) -> list[Entry]:
        sql = ENTRIES + OBJECTS.format("", self.text_literal(schema) if schema else "SCHEMA_NAME()")
        return [
            Entry(
                its_schema, name, Form.PART if shipped else Form.VIEW if form == "V" else Form.TABLE
            )
            for its_schema, name, form, shipped in self.rows(session, sql)
        ]

    def relations(self, session: sa.Connection, entries: Sequence[Entry]) -> dict[str, Relation]:
        join = "JOIN sys.columns c ON c.object_id = o.object_id"
        sql = COLUMNS + OBJECTS.format(join, self.text_literal(entries[0].schema or ""))
        sql += f" AND o.name IN ({self.text_list([e.name for e in entries])}) ORDER BY c.column_id"
        columns, keys = defaultdict(list), defaultdict(list)
        for table, name, type_name, nullable, indexes, place in self.rows(session, sql):
            columns[table].append(_column(name, type_name, bool(nullable), bool(indexes)))
            if place:
                keys[table].append((place, name))
        return {
            e.name: self.relation(e, columns[e.name], [name for _, name in sorted(keys[e.name])])
            for e in entries
            if e.name in columns
        }

    def columns_of(self, session: sa.Connection, from_sql: str) -> list[Column]:
        sql = f"SELECT * FROM {from_sql} WHERE 1 = 0"
        # Only running it raises its errors, and only the server tells the date types apart.
        list(self.rows(session, sql))
        fields = self.rows(session, DESCRIPTION.format(self.text_literal(sql)))
        return [_column(name, type_name) for name, type_name in fields]

    @cached_property
    def dialect(self) -> sa.Dialect:
        return WideDialect(paramstyle="named")  # type: ignore[no-untyped-call]

    def column(self, column: Column) -> Expression:
        """Typed, so that the compiler knows which sums to widen."""
        type_ = sa.Integer() if column.kind is Kind.INTEGER else None
        return sa.literal_column(self.quote(column.name), type_)

    def text_literal(self, text: str) -> str:
        return "N" + super().text_literal(text)

    def time_literal(self, value: date, column: Column) -> str:
        # These types read ISO 8601 in every language, which `datetime` does not.
        return f"CAST('{value.isoformat()}' AS {LITERAL_TYPES.get(column.kind, 'DATETIME2')})"

    def exact(self, column: Column) -> Expression:
        if column.kind is not Kind.TEXT:
            return self.column(column)
        text = f"CAST({self.quote(column.name)} AS NVARCHAR(MAX))"
        if column.type_name.startswith(("char", "nchar")):
            text = f"RTRIM({text})"
        return sa.literal_column(f"({text} + N'{END}') COLLATE Latin1_General_BIN2")

    def hex_of(self, column: Column) -> Expression:
        return sa.literal_column(f"CONVERT(VARCHAR(MAX), {self.quote(column.name)}, 2)")

    def bytes_literal(self, digits: str) -> str:
        return f"0x{digits}"


def _column(
    name: str, type_name: str | None, nullable: bool = True, indexed: bool = False
) -> Column:
    # A CLR type has no name here.
    shown = "uuid" if type_name == "uniqueidentifier" else type_name or "CLR"
    return Column(name, KINDS.get(shown.partition("(")[0], Kind.OTHER), shown, nullable, indexed)
