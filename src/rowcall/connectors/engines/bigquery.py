"""BigQuery, through sqlalchemy-bigquery. The catalogue comes from the API, which bills nothing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.config.settings import Connection
from rowcall.connectors.engines.base import Backend, Expression, Fault, Rows
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION
from rowcall.errors import CountError

MOST_BYTES_BILLED = 100 * 2**30
KINDS = {
    "DATE": Kind.DATE,
    "DATETIME": Kind.TIMESTAMP,
    "TIMESTAMP": Kind.INSTANT,
    **dict.fromkeys(("INTEGER", "INT64"), Kind.INTEGER),
    **dict.fromkeys(("NUMERIC", "BIGNUMERIC"), Kind.DECIMAL),
    **dict.fromkeys(("FLOAT", "FLOAT64"), Kind.FLOAT),
    **dict.fromkeys(("BOOLEAN", "BOOL"), Kind.BOOLEAN),
    "STRING": Kind.TEXT,
}
FAULTS = {
    # Not "Not found: Dataset", which a wrong location gives too.
    "Not found: Table": Fault.MISSING_TABLE,
    "Access Denied": Fault.DENIED,
}
REMEDIES = {
    "limit for bytes billed": "count fewer days, or raise maximum_bytes_billed in connect_args",
    "partition elimination": "make that column the date_column, or filter on it in where",
}


class BigQuery(Backend):
    extra = "bigquery"
    has_regexp = True
    can_hash = True
    guards_partitions = True

    def __init__(self, connection: Connection) -> None:
        # The dialect makes the client, so these are its arguments and not the driver's.
        self._options = dict(connection.connect_args)
        cap = self._options.pop("maximum_bytes_billed", None)
        cap = cap or connection.url.query.get("maximum_bytes_billed", MOST_BYTES_BILLED)
        url = connection.url.update_query_dict({"maximum_bytes_billed": str(cap)})
        super().__init__(replace(connection, url=url, connect_args={}))
        self._jobs: dict[int, Any] = {}

    def engine(self) -> sa.Engine:
        return self.pooled_engine({"prefer_bqstorage_client": False}, **self._options)

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        """Not through a cursor, which rewrites percent signs and cannot be cancelled."""
        job = self._jobs[id(session.connection.dbapi_connection)] = self._start(session, sql)
        for row in job.result(timeout=self.seconds, job_retry=None):
            yield tuple(row)

    def _start(self, session: sa.Connection, sql: str, *, dry_run: bool = False) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(
            dry_run=dry_run,
            job_timeout_ms=ceil(self.seconds * 1000),
            labels={"application": APPLICATION},
        )
        return _client(session).query(sql, config, timeout=self.seconds, job_retry=None)

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        self._jobs[id(driver)].cancel()

    def fault(self, error: BaseException) -> Fault:
        return next((fault for words, fault in FAULTS.items() if words in str(error)), Fault.OTHER)

    def remedy(self, error: BaseException) -> str | None:
        return next((remedy for words, remedy in REMEDIES.items() if words in str(error)), None)

    def schemas(self, session: sa.Connection) -> list[str]:
        listed = _client(session).list_datasets(self.connection.url.host, timeout=self.seconds)
        return [dataset.dataset_id for dataset in listed]

    def _dataset(self, schema: str | None) -> str:
        url = self.connection.url
        if not (dataset := schema or url.database):
            raise CountError("There is no dataset; set schema, or end the URL with /dataset")
        return f"{url.host}.{dataset}" if url.host else dataset

    def entries(self, session: sa.Connection, schema: str | None) -> list[Entry]:
        return [
            Entry(schema, table.table_id, Form.VIEW if "VIEW" in table.table_type else Form.TABLE)
            for table in _client(session).list_tables(self._dataset(schema), timeout=self.seconds)
        ]

    def relations(self, session: sa.Connection, entries: Sequence[Entry]) -> dict[str, Relation]:
        return {entry.name: self._describe(session, entry) for entry in entries}

    def _describe(self, session: sa.Connection, entry: Entry) -> Relation:
        name = f"{self._dataset(entry.schema)}.{entry.name}"
        table = _client(session).get_table(name, timeout=self.seconds)
        columns = [_column(field) for field in table.schema]
        if table.time_partitioning and not table.time_partitioning.field:
            columns.append(Column("_PARTITIONTIME", Kind.INSTANT, "TIMESTAMP"))
        return self.relation(entry, columns)

    def columns_of(self, session: sa.Connection, from_sql: str) -> list[Column]:
        job = self._start(session, f"SELECT * FROM {from_sql} LIMIT 0", dry_run=True)
        return [_column(field) for field in job.schema]

    def quote(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def qualified(self, schema: str | None, name: str) -> str:
        return f"{self.quote(self._dataset(schema))}.{self.quote(name)}"

    def text_literal(self, text: str) -> str:
        escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
        return "'" + text.translate(str.maketrans(escapes)) + "'"

    def time_literal(self, value: date, column: Column) -> str:
        return f"{column.type_name} '{value}'"

    def matches(self, text: Expression, pattern: str) -> Expression:
        # It refuses text that has a collation.
        return sa.func.regexp_contains(sa.func.collate(text, ""), pattern)

    def exact(self, column: Column) -> Expression:
        """A column's collation may ignore letter case."""
        value = self.column(column)
        return sa.cast(value, sa.LargeBinary) if column.kind is Kind.TEXT else value

    def as_float(self, value: Expression) -> Expression:
        return sa.cast(value, sa.Float)

    def hash_of(self, text: Expression) -> Expression:
        digits = sa.func.left(sa.func.to_hex(sa.func.md5(text)), 10)
        return sa.cast(sa.func.concat("0x", digits), sa.BigInteger)

    def hex_of(self, column: Column) -> Expression:
        return sa.func.to_hex(self.column(column))

    def bytes_literal(self, digits: str) -> str:
        return f"FROM_HEX('{digits}')"


def _client(session: sa.Connection) -> Any:
    return session.connection._client


def _column(field: Any) -> Column:
    type_name = "ARRAY" if field.mode == "REPEATED" else field.field_type
    # The name by which rowcall knows bytes on every engine.
    shown = "binary" if type_name == "BYTES" else type_name
    return Column(field.name, KINDS.get(type_name, Kind.OTHER), shown)
