"""Lists a search's files, and sees when they belong to a lake table.

Such a table keeps the files that later versions have replaced, so only its log says which count.
"""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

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

    def listing(self, search: Search) -> Listing:
        store = self.job.store
        if NAMES_TEXT.search(self.job.files.pattern) and not is_parquet(self.job.files.pattern):
            return Listing(sorted(set(search.matching(store))))
        real = self._without_links(search)
        if root := next(filter(self._format_of, [real.path, *folders_above(real.path)]), None):
            return self._of_table(real, *self._delta(root))
        paths = sorted(set(search.matching(store)))
        between = {
            folder
            for path in filter(is_parquet, paths)
            for folder in takewhile(lambda one: len(one) > len(search.path), folders_above(path))
        }
        self.job.several_at_once(self._format_of, between)
        for root in filter(self._format_of, sorted(between)):
            self._refuse_unless_delta(root)
            raise CountError(f"{root} is a Delta table; name that folder in files, without a *")
        return Listing(paths)

    def _without_links(self, search: Search) -> Search:
        is_remote = self.job.store.is_remote
        return search if is_remote else search._replace(path=os.path.realpath(search.path))

    def _of_table(self, search: Search, table: "DeltaVersion", current: KnownFiles) -> Listing:
        files, paths = self.job.files, sorted(set(search.matching(current)))
        any_day = self._without_links(Search.of(files, None))
        if table.partitions and not paths and not any(any_day.matching(current)):
            where = f"{files.location}{' on any date' * files.has_date}"
            raise CountError(f"No current file of the Delta table {table.root} matches {where}")
        return Listing(paths, table)

    def _format_of(self, folder: str) -> str | None:
        if folder not in self._formats:
            marked = (name for name, mark in MARKS.items() if self._has(folder, mark))
            self._formats[folder] = next(marked, None)
        return self._formats[folder]

    def _has(self, folder: str, mark: str) -> bool:
        try:
            return any(self.job.store.glob(folder, mark))
        except DeniedError:
            # A key is often limited to one prefix, and then says nothing of the folders above.
            return False

    def _refuse_unless_delta(self, root: str) -> None:
        if (kind := self._formats[root]) != "Delta":
            raise CountError(
                f"{root} is a table of {kind}, whose files include rows that are no longer in it; "
                "count it through a connection to Trino, Databricks or another engine"
            )

    def _delta(self, root: str) -> tuple["DeltaVersion", KnownFiles]:
        self._refuse_unless_delta(root)
        if root not in self._tables:
            try:
                from rowcall.connectors.files.delta import current_version
            except ImportError:
                raise lacks_extra("delta", f"Delta tables, such as {root},") from None
            table = current_version(self.job, root)
            names = (path.removeprefix(f"{root}/") for path in table.partitions)
            self._tables[root] = table, KnownFiles(root, names)
        return self._tables[root]
