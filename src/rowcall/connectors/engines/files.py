"""A DuckDB without a database of its own, for reading files."""

from functools import cached_property
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from duckdb_sqlalchemy import Dialect

from rowcall.connectors.engines import duckdb
from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.relations import Column, Kind

# These limits hold for each query. What does not fit is spilled to the temporary folder.
MEMORY, THREADS = "256MB", 2


class Sessions(duckdb.Sessions):
    def engine(self) -> sa.Engine:
        settings = {
            "memory_limit": MEMORY,
            "threads": THREADS,
            "autoinstall_known_extensions": False,
        }
        url = sa.URL.create("duckdb", database=":memory:")
        engine = self.pooled_engine({"config": settings}, url, isolation_level="AUTOCOMMIT")

        @sa.event.listens_for(engine, "connect")
        def give_a_spill_folder(
            driver: sa.PoolProxiedConnection, record: sa.pool.ConnectionPoolEntry
        ) -> None:
            folder = record.info["spill"] = TemporaryDirectory(prefix="rowcall-")
            driver.cursor().execute(
                f"SET temp_directory = {Spelling(url).text_literal(folder.name)}"
            )

        @sa.event.listens_for(engine, "close")
        def remove_it(driver: object, record: sa.pool.ConnectionPoolEntry) -> None:
            record.info["spill"].cleanup()

        return engine


class CatalogReader(duckdb.CatalogReader):
    def described(self, field: Row) -> Column:
        return Column(field[0], Kind.UNTYPED) if field[1] == '"NULL"' else super().described(field)


class Spelling(duckdb.Spelling):
    @cached_property
    def dialect(self) -> sa.Dialect:
        return Dialect(paramstyle="named")
