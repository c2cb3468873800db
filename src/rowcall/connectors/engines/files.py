"""A DuckDB without a database of its own, for reading files."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa
from duckdb_sqlalchemy import Dialect

from rowcall.config.connection import Connection
from rowcall.connectors.decimal_marks import THOUSANDS, number_pattern
from rowcall.connectors.engines import duckdb
from rowcall.connectors.engines.base.sessions import Fault, Row
from rowcall.connectors.engines.duckdb_spill import spill_to_scratch
from rowcall.connectors.relations import Column, Kind

if TYPE_CHECKING:
    from rowcall.connectors.files.gateway import Gateway

T = TypeVar("T")
# These limits hold for each query. What does not fit is spilled to the temporary folder.
MEGABYTES = 224
THREADS = 2
# DuckDB holds 2,048 values for each step of each column's SQL, and cannot spill those. So wider
# rows than this get another megabyte for each further column.
MOST_NARROW_COLUMNS = 100
# The library of a lake table takes about so many megabytes, which narrower rows can spare.
MEGABYTES_OF_A_LIBRARY = 56
# The usual ways to write a number. Java has 0E-10 for a decimal's zero, and Oracle .5 for 0.5.
ZERO = "-?0([.]0*)?([eE][-+]?[0-9]{1,3})?"
NOT_ZERO = "-?([1-9][0-9]*([.][0-9]*)?|0[.]0*[1-9][0-9]*)"
BARE_FRACTION = "-?[.]0*[1-9][0-9]*"


class Sessions(duckdb.Sessions):
    faults = {**duckdb.Sessions.faults, "Out of Memory Error": Fault.CAPPED}
    remedies = {"Out of Memory Error": "compare fewer columns, or fewer days at a time"}

    def __init__(self, connection: Connection) -> None:
        # A bucket's options are for its client, and not for DuckDB.
        super().__init__(replace(connection, connect_args={}))
        self._of_bucket = connection
        self._gateway: Gateway | None = None
        self._client: Any = None
        # Both are made when first needed, since their libraries are extras.
        self._making = threading.Lock()
        # The numbers of columns of the files that are being read.
        self._widths: list[int] = []
        self.reads_lake_tables = False

    @contextmanager
    def room_for(self, columns: int) -> Iterator[None]:
        """Allows queries the memory that rows of so many columns need."""
        self._widths.append(columns)
        try:
            yield
        finally:
            self._widths.remove(columns)

    def _limit_memory(self, session: sa.Connection) -> None:
        spared = MEGABYTES_OF_A_LIBRARY if self.reads_lake_tables else 0
        width = max([MOST_NARROW_COLUMNS - spared, *self._widths])
        megabytes = MEGABYTES + width - MOST_NARROW_COLUMNS
        notes = session.connection.info
        if notes.get("megabytes", MEGABYTES) != megabytes:
            session.connection.cursor().execute(f"SET memory_limit = '{megabytes}MB'")
            notes["megabytes"] = megabytes

    def gateway(self) -> "Gateway":
        from rowcall.connectors.files.gateway import Gateway

        with self._making:
            self._gateway = self._gateway or Gateway()
            return self._gateway

    def client(self, make: Callable[[Connection], T]) -> T:
        """Gives the bucket's client, which all of a run's checks share."""
        with self._making:
            made: T = self._client or make(self._of_bucket)
            self._client = made
            return made

    @contextmanager
    def _executed(self, session: sa.Connection, sql: str) -> Iterator[Any]:
        self._limit_memory(session)
        if gateway := self._gateway:
            gateway.failure = None
            notes = session.connection.info
            if not notes.get("has_gateway"):
                session.connection.driver_connection.register_filesystem(gateway)  # type: ignore[union-attr]
                # DuckDB would hold whole row groups of such files, which may outgrow its memory.
                session.connection.cursor().execute("SET disable_parquet_prefetching = true")
                notes["has_gateway"] = True
        try:
            with super()._executed(session, sql) as cursor:
                yield cursor
        except Exception as error:
            raise (gateway and gateway.explain(error)) or error from None

    def engine(self) -> sa.Engine:
        settings = {
            "memory_limit": f"{MEGABYTES}MB",
            "threads": THREADS,
            # Keeping the order would hold a large file's rows in memory.
            "preserve_insertion_order": False,
            # By default it would keep up to 512 MB that it has freed, beyond the limit.
            "allocator_flush_threshold": "8MB",
            # This is more than a buffer of CSV, which would else be asked of the system each time.
            "allocator_bulk_deallocation_flush_threshold": "20MB",
            "autoinstall_known_extensions": False,
        }
        url = sa.URL.create("duckdb", database=":memory:")
        engine = self.pooled_engine({"config": settings}, url, isolation_level="AUTOCOMMIT")
        spill_to_scratch(engine)
        return engine


class CatalogReader(duckdb.CatalogReader):
    def described(self, field: Row) -> Column:
        return Column(field[0], Kind.UNTYPED) if field[1] == '"NULL"' else super().described(field)


class Spelling(duckdb.Spelling):
    @cached_property
    def dialect(self) -> sa.Dialect:
        return Dialect(paramstyle="named")

    def as_plain_number(self, text: str, mark: str | None) -> str:
        """Spells 1.234,5 as 1234.5 under `decimal_mark`, and spoils what is no number there."""
        if not mark:
            return text
        apart = self.text_literal(THOUSANDS[mark])
        plain = f"replace(regexp_replace({text}, {apart}, '', 'g'), ',', '.')"
        fits = f"regexp_full_match({text}, {self.text_literal(number_pattern(mark))})"
        return f"CASE WHEN {fits} THEN {plain} ELSE '?' || {text} END"

    def number_in_text(self, column: Column) -> str | None:
        if column.kind is not Kind.UNTYPED:
            return None
        text = self.sql_of(self.key_text(column))
        if column.empty_is_null:
            text = f"NULLIF({text}, '')"
        number = self.as_plain_number(text, column.decimal_mark)
        without_zeros = f"rtrim(rtrim({number}, '0'), '.')"
        bare = f"CASE WHEN contains({number}, '.') THEN {without_zeros} ELSE {number} END"
        return (
            f"CASE WHEN regexp_full_match({number}, '{NOT_ZERO}') THEN {bare} "
            f"WHEN regexp_full_match({number}, '{ZERO}') THEN '0' "
            f"WHEN regexp_full_match({number}, '{BARE_FRACTION}') THEN replace({bare}, '.', '0.') "
            f"WHEN {text} IS NOT NULL THEN '?' END"
        )
