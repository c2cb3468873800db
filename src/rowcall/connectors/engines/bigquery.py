"""BigQuery, through sqlalchemy-bigquery."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.config.connection import Connection
from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import Fault, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Entry, Kind, Relation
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
SCALES = {"NUMERIC": 9, "BIGNUMERIC": 38}
# The reasons for which Google's own client would run a job again.
TRANSIENT_REASONS = {
    *("backendError", "badGateway", "internalError", "rateLimitExceeded"),
    *("jobBackendError", "jobInternalError", "jobRateLimitExceeded"),
}


class Sessions(base.Sessions):
    extra = "bigquery"
    faults = {
        # Not "Not found: Dataset", which a wrong location gives too.
        "Not found: Table": Fault.MISSING_TABLE,
        "Access Denied": Fault.DENIED,
        "limit for bytes billed": Fault.CAPPED,
    }
    remedies = {
        "limit for bytes billed": "count fewer days, or raise maximum_bytes_billed in connect_args",
        "partition elimination": "make that column the date_column, or filter on it in where",
    }

    def __init__(self, connection: Connection) -> None:
        # The dialect makes the client, so these are its arguments and not the driver's.
        self._options = dict(connection.connect_args)
        cap = self._options.pop("maximum_bytes_billed", None)
        cap = cap or connection.url.query.get("maximum_bytes_billed", MOST_BYTES_BILLED)
        url = connection.url.update_query_dict({"maximum_bytes_billed": str(cap)})
        super().__init__(replace(connection, url=url, connect_args={}))

    def engine(self) -> sa.Engine:
        return self.pooled_engine({"prefer_bqstorage_client": False}, **self._options)

    @cached_property
    def limits(self) -> dict[str, Any]:
        """Gives the arguments that bound a call of the client, which would retry for 10 minutes.

        Its retries end before the timeout does, so that the error names their cause.
        """
        from google.cloud.bigquery import DEFAULT_RETRY

        return {"timeout": self.seconds, "retry": DEFAULT_RETRY.with_timeout(self.seconds / 2)}

    def start_session(self, driver: Any) -> None:
        # The client connects without a word to Google, so this free job is what tries the login.
        self._start(driver, "SELECT 1", dry_run=True)

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        """Runs a job directly, since a cursor rewrites percent signs and cannot be cancelled."""
        job = self._start(session.connection, sql)
        with self.interruptible(session, job):
            for row in job.result(job_retry=None, **self.limits):
                yield tuple(row)

    def fields(self, session: sa.Connection, sql: str) -> Sequence[Any]:
        return list(self._start(session.connection, sql, dry_run=True).schema)

    def _start(self, driver: Any, sql: str, *, dry_run: bool = False) -> Any:
        from google.cloud.bigquery import ConnectionProperty, QueryJobConfig

        config = QueryJobConfig(
            dry_run=dry_run,
            job_timeout_ms=ceil(self.seconds * 1000),
            labels={"application": APPLICATION},
            # A project may have another default zone, which would move a partition's date.
            connection_properties=[ConnectionProperty("time_zone", "UTC")],
        )
        return driver._client.query(sql, config, job_retry=None, **self.limits)

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        if (job := self.running.get(id(driver))) is None:
            raise CountError("BigQuery has not answered the request, so there is no job to cancel")
        job.cancel(**self.limits)

    def fault(self, error: BaseException) -> Fault:
        from google.api_core.exceptions import RetryError

        details = getattr(error, "errors", ())
        reasons = {detail.get("reason") for detail in details if isinstance(detail, dict)}
        is_transient = isinstance(error, RetryError) or reasons & TRANSIENT_REASONS
        return Fault.TRANSIENT if is_transient else super().fault(error)


class CatalogReader(base.SqlCatalogReader):
    """Lists and describes tables through the API, which bills nothing."""

    sessions: Sessions

    def schemas(self) -> list[str]:
        return [
            dataset.dataset_id for dataset in self._ask("list_datasets", self.spelling.url.host)
        ]

    def entries(self, schema: str | None) -> list[Entry]:
        return self._listed(_dataset(self.spelling.url, schema), schema)

    def entries_in(self, catalog: str, schema: str) -> list[Entry]:
        return self._listed(f"{catalog}.{schema}", schema, catalog)

    def _listed(self, dataset: str, schema: str | None, catalog: str | None = None) -> list[Entry]:
        return [
            Entry(schema, table.table_id, self.form(table.table_id, table.table_type), catalog)
            for table in self._ask("list_tables", dataset)
        ]

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        return [self._describe(entry) for entry in entries]

    def _describe(self, entry: Entry) -> Relation:
        table = self._ask("get_table", f"{_dataset(self.spelling.url, entry.schema)}.{entry.name}")
        columns = [self.described(field) for field in table.schema]
        if table.time_partitioning and not table.time_partitioning.field:
            added = _pseudocolumns(table.time_partitioning.type_)
            columns += [replace(column, is_pseudo=True) for column in added]
        relation = self.relation(entry, columns)
        return replace(relation, sql=self.spelling.unshadowed(relation.sql, entry.name, columns))

    def _ask(self, method: str, name: str | None) -> Any:
        return getattr(self.session.connection._client, method)(name, **self.sessions.limits)

    def described(self, field: Any) -> Column:
        type_name = "ARRAY" if field.mode == "REPEATED" else field.field_type
        # rowcall knows bytes by this name on every engine.
        shown = "binary" if type_name == "BYTES" else type_name
        scale = (field.scale or 0) if field.precision else SCALES.get(type_name)
        return Column(field.name, KINDS.get(type_name, Kind.OTHER), shown, declared_scale=scale)


class Spelling(base.Spelling):
    reaches_other_catalogs = True
    has_regexp = True
    can_hash = True
    guards_partitions = True
    null_arrays_are_empty = True
    hex_function = "to_hex"
    functions = Functions(
        digits="CAST({} AS STRING)",
        integer="CAST({} AS INT64)",
        remainder="MOD({}, {})",
        size="byte_length({})",
        without_trailing="rtrim({}, '{}')",
        trimmed="trim({}, ' ')",
        hex="to_hex(CAST({} AS BYTES))",
        hex_of_base64="to_hex(from_base64({}))",
        sha256="to_hex(sha256({}))",
        sha256_of_bytes="to_hex(sha256({}))",
        microseconds="unix_micros({})",
        wall_microseconds="unix_micros(TIMESTAMP(CAST({} AS DATETIME), 'UTC'))",
    )

    def quote(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    @property
    def own_catalog(self) -> str:
        return self.url.host or ""

    def qualified(self, schema: str | None, name: str) -> str:
        return f"{self.quote(_dataset(self.url, schema))}.{self.quote(name)}"

    def unshadowed(self, from_sql: str, name: str, columns: Sequence[Column]) -> str:
        """Adds an alias if a column is named like the table, since that name means the whole row.

        Other tables get none, so that a `where` can still call them by their name.
        """
        is_shadowing = any(column.name.casefold() == name.casefold() for column in columns)
        return f"{from_sql} rowcall_table" if is_shadowing else from_sql

    def text_literal(self, text: str) -> str:
        escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
        return "'" + text.translate(str.maketrans(escapes)) + "'"

    def time_literal(self, value: date, column: Column) -> str:
        return f"{column.type_name} '{value}'"

    def matches(self, text: Expression, pattern: str) -> Expression:
        # It refuses text that has a collation.
        return sa.func.regexp_contains(sa.func.collate(text, ""), pattern)

    def exact(self, column: Column) -> Expression:
        """Groups text as bytes, since a column's collation may ignore letter case."""
        value = self.column(column)
        if column.type_name == "JSON":
            # The client would parse it, and take JSON's null for NULL and long numbers for floats.
            return sa.case((value.is_not(None), sa.func.to_json_string(value)))
        return sa.cast(value, sa.LargeBinary) if column.kind is Kind.TEXT else value

    def key_text(self, column: Column) -> Expression:
        # REPLACE would follow the column's collation.
        text = super().key_text(column)
        return sa.func.collate(text, "") if column.kind is Kind.TEXT else text

    def as_float(self, value: Expression) -> Expression:
        return sa.cast(value, sa.Float)

    def hash_of(self, text: Expression) -> Expression:
        digits = sa.func.left(sa.func.to_hex(sa.func.sha256(text)), 10)
        return sa.cast(sa.func.concat("0x", digits), sa.BigInteger)

    def bytes_literal(self, digits: str) -> str:
        return f"FROM_HEX('{digits}')"


def _pseudocolumns(period: str) -> list[Column]:
    """Describes the columns of a table that is partitioned by ingestion time.

    They do not hold a row's own time, but the start in UTC of its partition's `period`.
    """
    name = "_PARTITIONTIME"
    if period == "HOUR":
        return [Column(name, Kind.INSTANT, "TIMESTAMP", is_hourly=True)]
    if period == "DAY":
        return [Column(name, Kind.DATE, "TIMESTAMP"), Column("_PARTITIONDATE", Kind.DATE, "DATE")]
    return [Column(name, Kind.OTHER, f"TIMESTAMP cut to the {period.lower()}")]


def _dataset(url: sa.URL, schema: str | None) -> str:
    if not (dataset := schema or url.database):
        raise CountError("There is no dataset; set schema, or end the URL with /dataset")
    return f"{url.host}.{dataset}" if url.host else dataset
