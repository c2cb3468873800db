"""Lists a search's files, and sees when they belong to a lake table or a Spark stream.

A table keeps the files that later versions have replaced, and a stream those of failed batches. So
only the log says which count.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from rowcall.config.file_settings import real_path
from rowcall.connectors.files import spark_log
from rowcall.connectors.files.file_paths import Search, folders_above, is_parquet
from rowcall.connectors.files.job import Job, lacks_extra
from rowcall.connectors.files.stores import KnownFiles
from rowcall.errors import CountError, DeniedError

if TYPE_CHECKING:
    from rowcall.connectors.files.delta import DeltaVersion

# What each format keeps in a table's folder. A table that is in two counts as the first.
MARKS = {"Delta": "_delta_log/*", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie/*"}
NAMES_TEXT = re.compile(r"\.(csv|tsv|txt|gz)$", re.IGNORECASE)


class Listing(NamedTuple):
    paths: list[str]
    # Set if they are the current files of a Delta table.
    table: "DeltaVersion | None" = None


@dataclass
class Lakes:
    job: Job
    _formats: dict[str, str | None] = field(default_factory=dict)
    # Each table is read once, so that all days are of one version.
    _tables: dict[str, tuple["DeltaVersion", KnownFiles]] = field(default_factory=dict)
    # The same for the folders of Spark streams.
    _has_log: dict[str, bool] = field(default_factory=dict)
    _streams: dict[str, tuple[set[str], KnownFiles]] = field(default_factory=dict)

    def listing(self, search: Search) -> Listing:
        pattern = self.job.files.pattern
        may_be_a_table = is_parquet(pattern) or not NAMES_TEXT.search(pattern)
        real = self._without_links(search)
        root = self._table_around(real.path) if may_be_a_table else None
        if root and self._formats[root] == "Delta":
            return self._of_table(real, *self._delta(root))
        if stream := self._stream_around(real.path):
            _, committed = self._stream(stream)
            paths = sorted(set(real.matching(committed)))
        else:
            paths = self._without_uncommitted(sorted(set(search.matching(self.job.store))))
        folders = {_real_folder(path) for path in paths if may_be_a_table and is_parquet(path)}
        for root in filter(None, self.job.several_at_once(self._table_around, sorted(folders))):
            raise self._refusal(root)
        return Listing(paths)

    def _without_links(self, search: Search) -> Search:
        return search._replace(path=real_path(search.path))

    def _of_table(self, search: Search, table: "DeltaVersion", current: KnownFiles) -> Listing:
        if search.path == table.root and not search.rest:
            return Listing(sorted(table.partitions), table)
        files, paths = self.job.files, sorted(set(search.matching(current)))
        any_day = self._without_links(Search.of(files, None))
        if table.partitions and not paths and not any(any_day.matching(current)):
            where = f"{files.location}{' on any date' * files.has_date}"
            raise CountError(f"No current file of the Delta table {table.root} matches {where}")
        return Listing(paths, table)

    def _table_around(self, path: str) -> str | None:
        """Finds the lake table that a path is, or lies in."""
        return _first_marked([path, *folders_above(path)], self._format_of)

    def _format_of(self, folder: str) -> str | None:
        if folder not in self._formats:
            marked = (
                name for name, mark in MARKS.items() if any(self.job.store.glob(folder, mark))
            )
            self._formats[folder] = next(marked, None)
        return self._formats[folder]

    def _refusal(self, root: str) -> CountError:
        if (kind := self._formats[root]) == "Delta":
            return CountError(f"{root} is a Delta table; name that folder in files, without a *")
        return CountError(
            f"{root} is a table of {kind}, whose files include rows that are no longer in it; "
            "count it through a connection to Trino, Databricks or another engine"
        )

    def _delta(self, root: str) -> tuple["DeltaVersion", KnownFiles]:
        if root not in self._tables:
            try:
                from rowcall.connectors.files.delta import current_version
            except ImportError:
                raise lacks_extra("delta", f"Delta tables, such as {root},") from None
            table = current_version(self.job, root)
            names = (path.removeprefix(f"{root}/") for path in table.partitions)
            self._tables[root] = table, KnownFiles(root, names)
        return self._tables[root]

    def _stream_around(self, path: str) -> str | None:
        """Finds the stream that a path is, or is a partition of."""
        folders = []
        for folder in (path, *folders_above(path)):
            folders.append(folder)
            if not _is_a_partition(folder):
                break
        return _first_marked(folders, self._is_a_stream)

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


def _first_marked(folders: Iterable[str], is_marked: Callable[[str], object]) -> str | None:
    """Goes up through folders until one has the mark of a table or a stream.

    A key is often limited to one prefix, so the search may end at a folder that it must not
    list. Right above a partition such as day=1 it may not, since a log would be there.
    """
    is_above_partitions = False
    for folder in folders:
        try:
            if is_marked(folder):
                return folder
        except DeniedError:
            if is_above_partitions:
                why = f"It takes s3:ListBucket on {folder} to see that this is no lake table"
                raise DeniedError(f"{why}; allow that to rowcall's key") from None
            return None
        is_above_partitions = _is_a_partition(folder)
    return None


def _is_a_partition(folder: str) -> bool:
    return "=" in PurePath(folder).name


def _real_folder(path: str) -> str:
    return next(folders_above(real_path(path)))
