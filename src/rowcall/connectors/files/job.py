"""What reading one side's files needs, whatever their format."""

import glob
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar

from rowcall.config.file_settings import Files, split_scheme
from rowcall.config.settings import Side
from rowcall.connectors.connector import Connector
from rowcall.connectors.engines.files import Sessions, Spelling
from rowcall.connectors.files.columns import WantedColumns
from rowcall.connectors.files.stores import LocalDisk, Store
from rowcall.connectors.relations import Column, Kind
from rowcall.connectors.scratch import ScratchFolder
from rowcall.errors import ConnectionDownError, CountError, how_to_install_extra

T = TypeVar("T")
R = TypeVar("R")
DAY_COLUMN = Column("rowcall_day", Kind.DATE, "DATE")
FILES_AT_ONCE = 8
# The extra that reads each kind of bucket.
CLOUDS = {"s3://": "s3", "gs://": "gcs", "az://": "azure"}
# Under None are the files whose path gives no date. Without {date} in the pattern, that is all.
ByDay = Mapping[date | None, Sequence[str]]


class Rows(NamedTuple):
    """A SELECT of the day and the files' columns. It is empty if the files have no rows."""

    sql: str
    columns: list[Column]
    sql_for_people: str | None = None
    headers: Mapping[str, Sequence[str]] = {}
    omits_nulls: bool = False


@dataclass
class Job:
    connector: Connector
    side: Side
    files: Files
    # What it holds lasts for as long as the check is counted.
    cleanup: ExitStack
    # Why a day cannot be counted. The others still can.
    unreadable: dict[date, str] = field(default_factory=dict)

    @property
    def sessions(self) -> Sessions:
        assert isinstance(self.connector.sessions, Sessions)
        return self.connector.sessions

    @property
    def spelling(self) -> Spelling:
        assert isinstance(self.connector.spelling, Spelling)
        return self.connector.spelling

    @property
    def wanted(self) -> WantedColumns:
        return WantedColumns(self.side, dates_are_in_paths=self.files.has_date)

    @cached_property
    def scratch(self) -> Path:
        folder = ScratchFolder()
        self.cleanup.callback(folder.remove)
        return folder.path

    @cached_property
    def store(self) -> Store:
        if not self.files.bucket:
            return LocalDisk()
        scheme, _ = split_scheme(self.files.bucket)
        cloud = with_extra(CLOUDS[scheme], f"Files on {scheme}")
        client = self.connector.apart_from_sql(lambda: self.sessions.client(cloud.file_system))
        bucket: Store = cloud.Bucket(self.connector, client, self.scratch)
        return bucket

    def per_day(
        self, given: Mapping[date | None, T], work: Callable[[date | None, T], R]
    ) -> dict[date | None, R]:
        """Runs `work` for each day that is still readable. A fault spoils only its own day."""
        done = {}
        for day, of_day in given.items():
            try:
                if day not in self.unreadable:
                    done[day] = work(day, of_day)
            except CountError as error:
                self.connector.raise_if_cancelled()
                if day is None or isinstance(error, ConnectionDownError):
                    raise
                self.unreadable[day] = str(error)
        return done

    def several_at_once(self, work: Callable[[str], R], paths: Iterable[str]) -> list[R]:
        """Hides the wait for each of many small objects behind that for the others."""
        with ThreadPoolExecutor(FILES_AT_ONCE, "rowcall-file") as pool:
            return list(pool.map(work, paths))

    def offer(self, paths: Mapping[str, str], store: Store) -> str:
        """Lets DuckDB read a store's files under other names, and gives their folder."""
        return self.cleanup.enter_context(self.sessions.gateway().offering(store, paths))

    def make_room_for(self, columns: int) -> None:
        """Lets DuckDB take the memory for rows of this width, until the check is counted."""
        self.cleanup.enter_context(self.sessions.room_for(columns))

    def describe(self, sql: str) -> list[Column]:
        return self.connector.read_catalog(lambda reader: reader.columns_of(f"({sql})"))

    def path_list(self, paths: Iterable[str | Path]) -> str:
        return f"[{self.spelling.text_list([glob.escape(str(path)) for path in paths])}]"


def day_sql(day: date | None) -> str:
    value = f"DATE '{day}'" if day else "CAST(NULL AS DATE)"
    return f"{value} AS {DAY_COLUMN.name}"


def with_extra(extra: str, what: str) -> ModuleType:
    """Imports the module that is named like the extra whose libraries it needs."""
    try:
        return import_module(f"{__package__}.{extra}")
    except ImportError:
        raise CountError(f"{what} need an extra; {how_to_install_extra(extra)}") from None
