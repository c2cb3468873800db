"""A scratch schema for one test, on any engine that SQLAlchemy can reach."""

from contextlib import closing
from datetime import UTC, datetime
from uuid import uuid4

import pytest
import sqlalchemy as sa

from tests.support.databases import Database

TYPES = {
    "date": sa.Date(),
    "timestamp": sa.DateTime(),
    "instant": sa.TIMESTAMP(timezone=True),
    "text": sa.String(200),
    "int": sa.BigInteger(),
    "decimal": sa.Numeric(18, 2),
    "bool": sa.Boolean(),
    "INTEGER": sa.Integer(),
    "FLOAT4": sa.REAL(),
    "DOUBLE PRECISION": sa.Double(),
    "TIME": sa.Time(),
}


class ScratchSchema(Database):
    """`template` is a URL with {schema} where its default schema goes."""

    engine = "url"
    # Tests with one of these markers are left out.
    unmet_needs = frozenset({"needs_primary_keys"})
    # Where SQLAlchemy's general type is not the right one.
    own_types = {}  # noqa: RUF012
    container = "SCHEMA"
    cascade = " CASCADE"
    table_options = ""

    def __init__(self, template):
        self.name = f"rowcall_test_{uuid4().hex[:12]}"
        self.url = template.replace("{schema}", self.name)
        self.outside = sa.create_engine(template.replace("{schema}", "information_schema"))
        self.inside = sa.create_engine(self.url, poolclass=sa.NullPool)
        # With named parameters, percent signs are left alone.
        self.dialect = type(self.inside.dialect)(paramstyle="named")
        self.types = {}
        send(self.outside, [f"CREATE {self.container} {self.name}"])

    def drop(self):
        send(self.outside, [f"DROP {self.container} {self.name}{self.cascade}"])
        self.outside.dispose()

    def connect(self):
        return self.inside.raw_connection()

    def execute(self, *statements):
        send(self.inside, statements)

    def quote(self, name):
        # Some engines fold plain names to upper case, and the tests' own SQL has plain names.
        return self.dialect.identifier_preparer.quote(name)

    def create(self, table, columns, rows=(), index=None):
        """Warehouses have no indexes, so none is made."""
        self.types[table] = [self.type_of(kind) for kind in columns.values()]
        pairs = zip(map(self.quote, columns), self.types[table], strict=True)
        body = ", ".join(map(" ".join, pairs))
        create = f"CREATE TABLE {self.quote(table)} ({body}){self.table_options}"
        self.execute(create, *self.inserts(table, rows))

    def type_of(self, kind):
        if kind in self.own_types:
            return self.own_types[kind]
        return TYPES[kind].compile(self.dialect) if kind in TYPES else kind

    def inserts(self, table, rows):
        tuples = (row if isinstance(row, tuple) else (row,) for row in rows)
        values = ", ".join(f"({', '.join(map(self.typed, r, self.types[table]))})" for r in tuples)
        return [f"INSERT INTO {self.quote(table)} VALUES {values}"] if values else []

    def typed(self, value, type_name):
        return f"CAST({self.literal(value)} AS {type_name})"

    def literal(self, value):
        if value is None:
            return "NULL"
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return sa.String().literal_processor(self.dialect)(text)


class UnknownSchema(ScratchSchema):
    """On an engine for which rowcall has only its base."""

    unmet_needs = ScratchSchema.unmet_needs | {"needs_hashing", "needs_missing_tables"}


class TrinoSchema(ScratchSchema):
    engine = "trino"
    # Reading its catalogue can take over a second; it has a timeout test of its own.
    unmet_needs = ScratchSchema.unmet_needs | {"needs_quick_answers"}
    own_types = {  # noqa: RUF012
        "timestamp": "TIMESTAMP(6)",
        "instant": "TIMESTAMP(6) WITH TIME ZONE",
    }

    def literal(self, value):
        # Each instant keeps its own offset here.
        return f"'{value}'" if isinstance(value, datetime) else super().literal(value)


class ClickHouseDatabase(ScratchSchema):
    engine = "clickhouse"
    unmet_needs = ScratchSchema.unmet_needs | {"needs_unzoned_times"}
    own_types = {  # noqa: RUF012
        "date": "Nullable(Date32)",
        "timestamp": "Nullable(DateTime64(6, 'UTC'))",
        "instant": "Nullable(DateTime64(6, 'Asia/Kathmandu'))",
        "text": "LowCardinality(Nullable(String))",
        "int": "Nullable(Int64)",
        "decimal": "Nullable(Decimal(18, 2))",
        "bool": "Nullable(Bool)",
        "INTEGER": "Nullable(Int32)",
        "FLOAT4": "Nullable(Float32)",
        "DOUBLE PRECISION": "Nullable(Float64)",
        "TIME": "Nullable(String)",
    }
    container = "DATABASE"
    cascade = " SYNC"
    table_options = " ENGINE = MergeTree ORDER BY ()"

    def quote(self, name):
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def typed(self, value, type_name):
        if isinstance(value, datetime) and value.tzinfo and "DateTime" in type_name:
            return f"fromUnixTimestamp64Micro({round(value.timestamp() * 10**6)})"
        return Database.literal(self, value).replace("\\", "\\\\")


class SparkSchema(ScratchSchema):
    engine = "spark"
    unmet_needs = ScratchSchema.unmet_needs | {"needs_quick_answers"}
    own_types = {  # noqa: RUF012
        "timestamp": "TIMESTAMP_NTZ",
        "instant": "TIMESTAMP",
        "text": "STRING COLLATE UTF8_LCASE",
        "FLOAT4": "FLOAT",
        "TIME": "STRING",
    }
    table_options = " USING parquet"

    def execute(self, *statements):
        try:
            super().execute(*statements)
        except Exception as error:
            if "[INVALID_SCHEMA_OR_RELATION_NAME]" in str(error):
                pytest.xfail("Spark's own catalogue takes only letters, digits and _ in a name.")
            raise

    def typed(self, value, type_name):
        return super().typed(value, type_name.partition(" COLLATE ")[0])

    def literal(self, value):
        if isinstance(value, str):
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
        return super().literal(value)


def send(engine, statements):
    """Through the bare driver, which then looks for no parameters."""
    with closing(engine.raw_connection()) as connection:
        for statement in statements:
            cursor = connection.cursor()
            cursor.execute(statement)
            if cursor.description:
                cursor.fetchall()
        connection.commit()
