"""CSV and Parquet files as a relation that DuckDB counts. Only the due days' files are opened."""

import csv
import glob
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from rowcall.config.settings import Files, Side
from rowcall.connectors.connector import Connector
from rowcall.connectors.files import file_paths
from rowcall.connectors.files.csv_file import read_csv
from rowcall.connectors.files.csv_types import typed
from rowcall.connectors.relations import Column, Kind, Relation
from rowcall.core.names import Names, is_among
from rowcall.errors import CountError

T = TypeVar("T")
DAY_COLUMN = Column("rowcall_day", Kind.DATE, "DATE", nullable=False)
RECORDS_AT_ONCE = 5000
CLEAN_DIALECT = r"""auto_detect=false, header=false, quote='"', escape='"', new_line='\r\n'"""

# Without {date} in the path, all files are under None.
ByDay = dict[date | None, list[Path]]


@dataclass
class FileReader:
    connector: Connector
    side: Side
    files: Files
    scratch: Path
    # Why a day cannot be counted. The others still can.
    unreadable: dict[date, str] = field(default_factory=dict)

    def relation(self, days: Sequence[date]) -> Relation:
        wanted: Sequence[date | None] = days if self.files.has_date else [None]
        by_day = {day: sorted(set(file_paths.matching(self.files, day))) for day in wanted}
        formats = {file_paths.is_parquet(path) for paths in by_day.values() for path in paths}
        if not formats and not any(file_paths.matching(self.files, None)):
            where = self.files.folder / self.files.pattern
            raise CountError(f"No file matches {where}{' on any date' * self.files.has_date}")
        if len(formats) > 1:
            raise CountError(f"{self.files.pattern} matches Parquet and other files; narrow it")
        sql, columns = (self._parquet if True in formats else self._csv)(by_day)
        return Relation(
            label=self.files.pattern,
            sql=f"({sql}) rowcall_files",
            columns=columns if sql else self._named_columns(columns),
            is_empty=not sql,
            paths=by_day,
            day_column=DAY_COLUMN if self.files.has_date else None,
            days_without_file={
                day: file_paths.for_day(self.files, day) for day in days if by_day.get(day) == []
            },
            unreadable_days=self.unreadable,
        )

    def _per_day(self, by_day: ByDay, work: Callable[[date | None, Path], T]) -> dict[Path, T]:
        """Runs `work` on each file. A bad file makes only its own day unreadable."""
        done: dict[Path, T] = {}
        for day, paths in by_day.items():
            try:
                if day not in self.unreadable:
                    done |= {path: work(day, path) for path in paths}
            except CountError as error:
                if day is None:
                    raise
                self.unreadable[day] = str(error)
        return done

    def _used(self, names: Collection[str]) -> list[str]:
        """Picks, from the files' columns, those that the check refers to."""
        side, where = self.side, " ".join(self.side.where).casefold()
        dates = () if self.files.has_date else side.date_column
        optional = *side.deleted_column, *side.updated_column
        keys = *dates, *side.named_columns, *optional
        unique = {name.casefold(): name for name in reversed(list(names)) if name}
        return [
            name
            for lower, name in reversed(unique.items())
            if is_among(name, keys) or re.search(rf"(?<![\w']){re.escape(lower)}(?![\w'])", where)
        ]

    def _only_compared(self, names: Collection[str], used: list[str]) -> list[str]:
        """Picks the other columns whose values are compared."""
        taken = {name.casefold() for name in used}
        unique = {name.casefold(): name for name in reversed(list(names)) if name}
        others = (name for folded, name in reversed(unique.items()) if folded not in taken)
        return list(filter(self.side.compares, others))

    def _positions(
        self, path: Path, used: list[str], columns: list[str], compared: Sequence[str] = ()
    ) -> list[int | None]:
        """Finds the used columns in one file, and refuses a file that lacks one.

        The column would be NULL there, and drop or merge rows unseen. Only a delete mark, the
        updated_column and a column that is only compared may be absent.
        """
        side = self.side
        optional = *side.deleted_column, *side.updated_column, *compared
        positions, own, there = [], Names([*used, *compared]), Names(columns)
        for name in (*used, *compared):
            found = own.partner(name, there)
            if found is None and not is_among(name, optional):
                raise CountError(f"{path} has no column {name}; it has {', '.join(columns)}")
            if found and columns.count(found) > 1:
                raise CountError(f"{path} has two columns named {found}")
            positions.append(columns.index(found) if found else None)
        return positions

    def _named_columns(self, known: Sequence[Column]) -> list[Column]:
        """Makes up columns for files without rows, so that whatever the check names suits."""
        side = self.side
        names = [column.name for column in known] or [
            *side.date_column,
            *side.named_columns,
            *side.compare,
        ]
        return [Column(name, Kind.UNTYPED) for name in dict.fromkeys(names)]

    def _day_sql(self, day: date | None) -> str:
        return f"DATE '{day or date.min}' AS {DAY_COLUMN.name}"

    def _describe(self, sql: str) -> list[Column]:
        return self.connector.read_catalog(lambda reader: reader.columns_of(f"({sql})"))

    # Parquet

    def _parquet(self, by_day: ByDay) -> tuple[str, list[Column]]:
        found = self._per_day(by_day, lambda day, path: self._parquet_columns(path))
        used = self._used([name for names in found.values() for name in names])
        self._per_day(by_day, lambda day, p: found[p] and self._positions(p, used, found[p]))
        used += self._only_compared([name for names in found.values() for name in names], used)
        selects = []
        for day, paths in by_day.items():
            # The column types of a file without rows are arbitrary.
            if day not in self.unreadable and (filled := [path for path in paths if found[path]]):
                names = self._path_list(filled)
                # A folder such as id=7 would override the files' own column of that name.
                own = {name.casefold() for path in filled for name in self._own_columns(path)}
                hive = any(name.casefold() not in own for name in used)
                source = f"read_parquet([{names}], union_by_name=true, hive_partitioning={hive})"
                selects.append(f"SELECT {self._day_sql(day)}, * FROM {source}")
        sql = " UNION ALL BY NAME ".join(selects)
        return (sql, self._describe(sql)[1:]) if sql else ("", [])

    def _parquet_columns(self, path: Path) -> list[str]:
        """Gives a file's column names, or none if it has no rows."""
        source = f"read_parquet({self._path_list([path])})"
        try:
            if not self.connector.rows(f"SELECT COUNT(*) FROM {source}")[0][0]:
                return []
            return [column.name for column in self._describe(f"FROM {source}")]
        except CountError as error:
            raise CountError(
                f"{path} is no whole Parquet file ({error}); export it again"
            ) from None

    def _own_columns(self, path: Path) -> list[str]:
        source = f"read_parquet({self._path_list([path])}, hive_partitioning=false)"
        return [column.name for column in self._describe(f"FROM {source}")]

    def _path_list(self, paths: Sequence[Path]) -> str:
        return self.connector.spelling.text_list([glob.escape(str(path)) for path in paths])

    # CSV

    def _csv(self, by_day: ByDay) -> tuple[str, list[Column]]:
        """Copies the columns in use to one clean file, and gives the SQL that reads it."""
        headers = self._per_day(by_day, lambda day, path: self._header(path))
        names = list(dict.fromkeys(name for header in headers.values() for name in header if name))
        used, clean = self._used(names), self.scratch / f"{self.side.role}.csv"
        compared = self._only_compared(names, used)
        with clean.open("w", encoding="utf-8", newline="") as file:
            write = csv.writer(file).writerows
            copied = self._per_day(
                by_day, lambda day, path: self._copy(path, day, used, compared, write)
            )
        taken = {name.casefold() for name in (*used, *compared)}
        unused = [Column(name, Kind.TEXT) for name in names if name.casefold() not in taken]
        if not any(copied.values()):
            return "", [Column(name, Kind.TEXT) for name in (*used, *compared)] + unused
        source = self._clean_source(clean, len(used) + len(compared))
        if self.unreadable:
            # What was copied before the fault must not decide the other days' column types.
            days = ", ".join(f"DATE '{day}'" for day in self.unreadable)
            source = f"(FROM {source} WHERE {DAY_COLUMN.name} NOT IN ({days}))"
        casts = [
            typed(self.connector, self.side, source, f"c{i}", name) for i, name in enumerate(used)
        ]
        quote = self.connector.spelling.quote
        as_typed = [f"c{i} AS {quote(name)}" for i, name in enumerate(compared, start=len(used))]
        sql = f"SELECT {', '.join([DAY_COLUMN.name, *casts, *as_typed])} FROM {source}"
        # Text may stand for anything here, so it is read as the type of its partner.
        columns = [
            replace(
                one, kind=Kind.UNTYPED if one.kind is Kind.TEXT else one.kind, empty_is_null=True
            )
            for one in self._describe(sql)[1:]
        ]
        return sql, columns + unused

    def _header(self, path: Path) -> list[str]:
        with read_csv(path, self.files.csv) as table:
            return table.columns

    def _copy(
        self,
        path: Path,
        day: date | None,
        used: list[str],
        compared: list[str],
        write: Callable[..., None],
    ) -> int:
        copied, label = 0, str(day or date.min)
        with read_csv(path, self.files.csv) as table:
            positions = (
                self._positions(path, used, table.columns, compared) if table.columns else []
            )
            # Each record gets a NULL and its day appended, to pick them like the rest.
            take = itemgetter(-1, -2, *(-2 if place is None else place for place in positions))
            while records := list(islice(table.records, RECORDS_AT_ONCE)):
                self.connector.raise_if_cancelled()
                write([take([*record, "", label]) for record in records])
                copied += len(records)
        return copied

    def _clean_source(self, path: Path, width: int) -> str:
        columns = "".join(f", 'c{i}': 'VARCHAR'" for i in range(width))
        return (
            f"read_csv({self._path_list([path])}, {CLEAN_DIALECT}, "
            f"columns = {{'{DAY_COLUMN.name}': 'DATE', 'nothing': 'VARCHAR'{columns}}})"
        )
