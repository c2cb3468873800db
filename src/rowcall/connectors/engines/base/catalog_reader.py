"""How an engine is asked for its schemas, its tables and their columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.engine.reflection import ObjectKind

from rowcall.connectors.engines.base.sessions import Row, Rows, Sessions
from rowcall.connectors.engines.base.spelling import Spelling
from rowcall.connectors.relations import Column, Constraints, Entry, Form, Kind, Relation
from rowcall.core.names import pick

ROWS_TO_TELL_KINDS = 100
# The order matters, since Float is a kind of Numeric in SQLAlchemy 2.0.
KINDS: dict[type, Kind] = {
    sa.Date: Kind.DATE,
    sa.Boolean: Kind.BOOLEAN,
    sa.Integer: Kind.INTEGER,
    sa.REAL: Kind.FLOAT32,
    sa.Float: Kind.FLOAT,
    sa.Numeric: Kind.DECIMAL,
    sa.String: Kind.TEXT,
    sa.types.NullType: Kind.UNTYPED,
}
VALUE_KINDS: dict[type, Kind] = {
    date: Kind.DATE,
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    Decimal: Kind.DECIMAL,
    float: Kind.FLOAT,
    str: Kind.TEXT,
}


@dataclass
class CatalogReader:
    """Reads the catalogue on one session, through SQLAlchemy's inspector."""

    sessions: Sessions
    spelling: Spelling
    session: sa.Connection
    # For the table {table} of the schema {schema}: the columns that cannot be NULL, and each unique
    # key's name with each of its columns. None if the engine's constraints are not read.
    not_null_query: ClassVar[str | None] = None
    unique_query: ClassVar[str] = ""
    # Stands for the schema where none is named.
    default_schema: ClassVar[str] = "current_schema"

    def rows(self, sql: str) -> Rows:
        return self.sessions.rows(self.session, sql)

    def schemas(self) -> list[str]:
        return sa.inspect(self.session).get_schema_names()

    def entries(self, schema: str | None) -> list[Entry]:
        inspector = sa.inspect(self.session)
        tables = [Entry(schema, name) for name in inspector.get_table_names(schema)]
        return tables + [Entry(schema, n, Form.VIEW) for n in inspector.get_view_names(schema)]

    def entries_in(self, catalog: str, schema: str) -> list[Entry]:
        """Lists a schema of another database, on an engine that can reach one."""
        spellings = self.spelling.text_list(sorted({schema, schema.lower(), schema.upper()}))
        rows = list(
            self.rows(
                f"SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM {self.spelling.quote(catalog)}"
                f".INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA IN ({spellings})"
            )
        )
        exact = pick(schema, {row[0] for row in rows})
        return [
            Entry(own, name, self.form(name, type_name), catalog)
            for own, name, type_name in rows
            if own == exact
        ]

    def form(self, name: str, type_name: str) -> Form:
        return Form.VIEW if "VIEW" in type_name else Form.TABLE

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        """Describes entries of one listing together. One left out is asked with `columns_of`."""
        found = sa.inspect(self.session).get_multi_columns(
            entries[0].schema, filter_names=[entry.name for entry in entries], kind=ObjectKind.ANY
        )
        columns = {
            name: [
                Column(column["name"], _kind_of_type(column["type"]), repr(column["type"]))
                for column in described
            ]
            for (_, name), described in found.items()
        }
        return [
            self.relation(entry, columns[entry.name]) for entry in entries if entry.name in columns
        ]

    def relation(
        self, entry: Entry, columns: Sequence[Column], key: Sequence[str] = ()
    ) -> Relation:
        sql = self.spelling.qualified(entry.schema, entry.name)
        return Relation(
            label=entry.name, sql=sql, columns=columns, primary_key=key, form=entry.form
        )

    def schema_sql(self, schema: str | None) -> str:
        return self.spelling.text_literal(schema) if schema else self.default_schema

    def about(self, entry: Entry, query: str) -> list[Row]:
        """Runs a query shaped like `not_null_query`."""
        table = self.spelling.text_literal(entry.name)
        return list(self.rows(query.format(schema=self.schema_sql(entry.schema), table=table)))

    def constraints(self, entry: Entry) -> Constraints | None:
        if not self.not_null_query:
            return None
        by_name = defaultdict(set)
        for name, column in self.about(entry, self.unique_query):
            by_name[name].add(column)
        # A part that is an expression has no column.
        unique_keys = {frozenset(key) for key in by_name.values() if None not in key}
        not_null = {name for (name,) in self.about(entry, self.not_null_query)}
        return Constraints(not_null, unique_keys, self.next_values(entry))

    def next_values(self, entry: Entry) -> dict[str, int | None]:
        """Asks the rising sequences, apart from those that the engine keeps ahead of the rows."""
        return {}

    def columns_of(self, from_sql: str) -> list[Column]:
        """Describes anything that can follow FROM."""
        fields = self.sessions.fields(self.session, f"SELECT * FROM {from_sql} WHERE 1 = 0")
        columns = [Column(field[0], Kind.UNTYPED) for field in fields]
        if self.spelling.guards_partitions or not self.spelling.enforces_types:
            return columns
        # Tell the kinds from a sample of values, since each driver has type codes of its own.
        everything = sa.select(sa.text("*")).select_from(self.spelling.table(from_sql))
        rows = list(self.rows(self.spelling.render(everything.limit(ROWS_TO_TELL_KINDS))))
        return [
            replace(column, kind=_kind_of_values(row[index] for row in rows))
            for index, column in enumerate(columns)
        ]


class SqlCatalogReader(CatalogReader):
    """Reads the catalogue with the engine's own statements, which the timeout covers."""

    # The kind of each type, by its name without the part in brackets.
    kinds: ClassVar[Mapping[str, Kind]]
    schemas_query: ClassVar[str]
    # Gives the name and the type of each table of the schema {0}.
    entries_query: ClassVar[str] = (
        "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = {0}"
    )
    # Gives a table's name, then a field for `described`, for the schema {0} and the tables {1}.
    columns_query: ClassVar[str | None] = None
    # Describes {0}: by its rows if it is a DESCRIBE, else by the driver's account of its columns.
    probe: ClassVar[str] = "SELECT * FROM {0} LIMIT 0"

    def schemas(self) -> list[str]:
        return [name for (name,) in self.rows(self.schemas_query)]

    def entries(self, schema: str | None) -> list[Entry]:
        rows = self.rows(self.entries_query.format(self.schema_sql(schema)))
        return [Entry(schema, name, self.form(name, type_name)) for name, type_name in rows]

    def by_table(self, query: str, entries: Sequence[Entry]) -> dict[str, list[Row]]:
        """Runs a query shaped like `columns_query`, and groups its rows by their first value."""
        names = self.spelling.text_list([entry.name for entry in entries])
        found: dict[str, list[Row]] = defaultdict(list)
        for table, *field in self.rows(query.format(self.schema_sql(entries[0].schema), names)):
            found[table].append(field)
        return found

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        found = self.by_table(self.columns_query, entries) if self.columns_query else {}
        return [
            self.from_fields(entry, found[entry.name]) for entry in entries if entry.name in found
        ]

    def from_fields(self, entry: Entry, fields: Sequence[Row]) -> Relation:
        return self.relation(entry, [self.described(field) for field in fields])

    def columns_of(self, from_sql: str) -> list[Column]:
        ask = self.sessions.rows if self.probe.startswith("DESCRIBE") else self.sessions.fields
        return [self.described(field) for field in ask(self.session, self.probe.format(from_sql))]

    def described(self, field: Any) -> Column:
        """Makes a column of a field, which here starts with its name and its type's name."""
        name, type_name = field[:2]
        return Column(name, self.kinds.get(type_name.partition("(")[0], Kind.OTHER), type_name)


def in_key_order(columns: Iterable[tuple[str, int | None]]) -> list[str]:
    """Gives the primary key from each column's name and its place in the key, 0 or None if none."""
    return [name for _, name in sorted((place, name) for name, place in columns if place)]


def _kind_of_type(type_: sa.types.TypeEngine[Any]) -> Kind:
    if isinstance(type_, sa.DateTime):
        return Kind.INSTANT if type_.timezone else Kind.TIMESTAMP
    return next((kind for base, kind in KINDS.items() if isinstance(type_, base)), Kind.OTHER)


def _kind_of_values(values: Iterable[object]) -> Kind:
    kinds = {_kind_of_value(value) for value in values if value is not None}
    return kinds.pop() if len(kinds) == 1 else Kind.UNTYPED


def _kind_of_value(value: object) -> Kind:
    if isinstance(value, datetime):
        return Kind.INSTANT if value.tzinfo else Kind.TIMESTAMP
    return VALUE_KINDS.get(type(value), Kind.UNTYPED)
