"""Lists a search's files, and sees when they belong to a lake table or a Spark stream.

A table keeps the files that later versions have replaced, and a stream those of failed batches. So
only the log says which count.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePath
from typing import NamedTuple

from rowcall.config.file_settings import real_path
from rowcall.connectors.files import spark_log
from rowcall.connectors.files.dated_paths import days_in_names
from rowcall.connectors.files.file_paths import Search, folders_above
from rowcall.connectors.files.formats import Format, format_by_name, format_of, is_packed
from rowcall.connectors.files.job import Job, with_extra
from rowcall.connectors.files.stores import KnownFiles, Searchable
from rowcall.connectors.files.tables import Table
from rowcall.errors import CountError, DeniedError

# What each format keeps in a table's folder. A table that is in two counts as the first.
MARKS = {"Delta": "_delta_log/*", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie/*"}
READABLE = ("Delta", "Iceberg")
METADATA_FILE = re.compile(r"(?P<root>.*)/[^/]+/[^/]+\.metadata\.json(\.gz)?")
# The folder in which Iceberg keeps a table's rows, beside its metadata.
ICEBERGS_DATA = "data"


class Listing(NamedTuple):
    paths: list[str]
    # Set if they are the current files of a lake table.
    table: Table | None = None
    # Of other files: the formats that they have.
    formats: frozenset[Format] = frozenset()


@dataclass
class Lakes:
    job: Job
    _formats: dict[str, str | None] = field(default_factory=dict)
    # Each table is read once, so that all days are of one version.
    _tables: dict[str, tuple[Table, KnownFiles]] = field(default_factory=dict)
    # The same for the folders of Spark streams.
    _has_log: dict[str, bool] = field(default_factory=dict)
    _streams: dict[str, tuple[set[str], KnownFiles]] = field(default_factory=dict)

    def listing(self, search: Search) -> Listing:
        real = self._without_links(search)
        if table := self._named_table(real):
            return Listing(sorted(table.files), table)
        if root := self._readable_table_around(real):
            return self._of_table(real, *self._table(root))
        if stream := self._stream_around(real.path):
            _, committed = self._stream(stream)
            paths = sorted(set(real.matching(committed)))
        else:
            paths = self._without_uncommitted(sorted(set(search.matching(self.job.store))))
        return self._of_plain_files(paths)

    def days(self) -> set[date]:
        """Gives the days for which a path with {date} may have files."""
        search = self._without_links(Search.of(self.job.files, None))
        # A log still knows the files that have vanished.
        tree: Searchable = self.job.store
        if root := self._readable_table_around(search):
            _, tree = self._table(root)
        elif stream := self._stream_around(search.path):
            _, tree = self._stream(stream)
        return set(days_in_names(self.job.files, search, tree))

    def _named_table(self, search: Search) -> Table | None:
        """Reads an Iceberg table that is named in a catalog, or by its metadata file."""
        named = None if search.rest else METADATA_FILE.fullmatch(search.path)
        if not named and not self.job.files.is_in_a_catalog:
            return None
        iceberg = with_extra("iceberg", "Iceberg tables")
        table: Table = (
            iceberg.current_version(self.job, named["root"], search.path)
            if named
            else iceberg.from_catalog(self.job)
        )
        return table

    def _of_plain_files(self, paths: list[str]) -> Listing:
        """Refuses the files of a table that a search has reached from outside."""
        job = self.job
        formats = {path: format_by_name(path) for path in paths}
        unnamed = [path for path in paths if not formats[path]]
        by_bytes = job.several_at_once(lambda path: format_of(job.store, path), unnamed)
        formats.update(zip(unnamed, by_bytes, strict=True))
        folders = {_real_folder(path) for path in paths if formats[path] is Format.PARQUET}
        for root in filter(None, job.several_at_once(self._table_around, sorted(folders))):
            raise self._refusal(root)
        found = frozenset(filter(None, formats.values()))
        if found and found != {Format.CSV}:
            # Hive leaves empty files beside the others.
            paths = [path for path in paths if formats[path]]
        return Listing(paths, formats=found)

    def _readable_table_around(self, search: Search) -> str | None:
        pattern = self.job.files.pattern
        if format_by_name(pattern) not in (None, Format.PARQUET) or is_packed(pattern):
            return None
        try:
            root = self._table_around(search.path)
        except DeniedError:
            return None  # That matters only if the files are Parquet, and is asked again then.
        if root and self._formats[root] not in READABLE:
            raise self._refusal(root)
        return root

    def _without_links(self, search: Search) -> Search:
        return search._replace(path=real_path(search.path))

    def _of_table(self, search: Search, table: Table, current: KnownFiles) -> Listing:
        if search.path == table.root and not search.rest:
            return Listing(sorted(table.files), table)
        files = self.job.files
        paths = sorted(set(search.matching(current)))
        any_day = self._without_links(Search.of(files, None))
        if table.files and not paths and not any(any_day.matching(current)):
            where = f"{files.location} on any date" if files.has_date else files.location
            raise CountError(f"No current file of the table {table.root} matches {where}")
        return Listing(paths, table)

    def _table_around(self, path: str) -> str | None:
        """Finds the lake table that a path is, or lies in."""
        return self._first_marked([path, *folders_above(path)], self._format_of)

    def _format_of(self, folder: str) -> str | None:
        if folder not in self._formats:
            marked = (
                name for name, mark in MARKS.items() if any(self.job.store.glob(folder, mark))
            )
            self._formats[folder] = next(marked, None)
        return self._formats[folder]

    def _refusal(self, root: str) -> CountError:
        if (kind := self._formats[root]) in READABLE:
            return CountError(f"{root} is a table of {kind}; name its folder in files, without a *")
        return CountError(
            f"{root} is a table of {kind}, whose files include rows that are no longer in it; "
            "count it through a connection to Trino, Databricks or another engine"
        )

    def _table(self, root: str) -> tuple[Table, KnownFiles]:
        if root not in self._tables:
            kind = str(self._formats[root])
            library = with_extra(kind.lower(), f"{kind} tables, such as {root},")
            table = library.current_version(self.job, root)
            names = (path.removeprefix(f"{root}/") for path in table.files)
            self._tables[root] = table, KnownFiles(root, names)
        return self._tables[root]

    def _stream_around(self, path: str) -> str | None:
        """Finds the stream that a path is, or is a partition of."""
        folders = []
        for folder in (path, *folders_above(path)):
            folders.append(folder)
            if not _is_a_partition(folder):
                break
        return self._first_marked(folders, self._is_a_stream)

    def _is_a_stream(self, folder: str) -> bool:
        if folder not in self._has_log:
            self._has_log[folder] = any(self.job.store.glob(folder, spark_log.LOG))
        return self._has_log[folder]

    def _stream(self, root: str) -> tuple[set[str], KnownFiles]:
        """Gives a stream's committed files, as paths and as a tree to search."""
        if root not in self._streams:
            names = spark_log.committed_files(self.job, root)
            self._streams[root] = {f"{root}/{name}" for name in names}, KnownFiles(root, names)
        return self._streams[root]

    def _without_uncommitted(self, paths: list[str]) -> list[str]:
        """Applies the log of each stream that a search has reached from outside."""
        folder_of = {path: _real_folder(path) for path in paths}
        folders = sorted(set(folder_of.values()))
        roots = self.job.several_at_once(self._stream_around, folders)
        root_of = dict(zip(folders, roots, strict=True))

        def counts(path: str) -> bool:
            root = root_of[folder_of[path]]
            return root is None or real_path(path) in self._stream(root)[0]

        return list(filter(counts, paths))

    def _first_marked(
        self, folders: Iterable[str], is_marked: Callable[[str], object]
    ) -> str | None:
        """Goes up through folders until one has the mark of a table or a stream.

        A key is often limited to one prefix, so the search may end at a folder that it must not
        list. Right above a partition such as day=1, or above `data`, a log may be there.
        """
        may_have_a_log = False
        for folder in folders:
            try:
                if is_marked(folder):
                    return folder
            except DeniedError:
                if may_have_a_log and not self.job.files.are_plain:
                    raise DeniedError(
                        f"The files may be a part of a lake table at {folder}, which rowcall's key "
                        "must not list; allow that, or if they are none, set plain_files: true"
                    ) from None
                return None
            may_have_a_log = _is_a_partition(folder) or PurePath(folder).name == ICEBERGS_DATA
        return None


def _is_a_partition(folder: str) -> bool:
    return "=" in PurePath(folder).name


def _real_folder(path: str) -> str:
    return next(folders_above(real_path(path)))
