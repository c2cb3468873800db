"""Picks, from the columns that files have, those that a check needs."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rowcall.config.settings import Side
from rowcall.connectors.relations import Column, Kind
from rowcall.core.names import Names, is_among
from rowcall.errors import CountError


@dataclass(frozen=True)
class WantedColumns:
    side: Side
    dates_are_in_paths: bool

    def used(self, names: Collection[str]) -> list[str]:
        """Picks the columns that the check refers to."""
        return [name for name in _once_each(names) if self._is_used(name)]

    def only_compared(self, names: Collection[str]) -> list[str]:
        """Picks the other columns whose values are compared."""
        return [n for n in _once_each(names) if self.side.compares(n) and not self._is_used(n)]

    def needs(self, name: str) -> bool:
        return bool(name) and (self._is_used(name) or self.side.compares(name))

    def are_all_among(self, names: Collection[str]) -> bool:
        """Tells whether no other column could matter to the check."""
        side = self.side
        is_open = side.compares_values or side.where or side.column_sql
        return not is_open and all(is_among(name, names) for name in self._named)

    @property
    def _named(self) -> tuple[str, ...]:
        side = self.side
        dates = () if self.dates_are_in_paths else side.date_column
        return *dates, *side.named_columns, *side.deleted_column, *side.updated_column

    def names_rows(self, name: str) -> bool:
        """Tells whether a column is part of a segment or of a key."""
        return is_among(name, (*self.side.by, *self.side.key, *self.side.versions_of))

    def is_a_value(self, name: str) -> bool:
        return self.side.compares(name) and not self.names_rows(name)

    def _is_used(self, name: str) -> bool:
        side = self.side
        sql = " ".join((*side.where, *side.column_sql)).casefold()
        in_sql = re.search(rf"(?<![\w']){re.escape(name.casefold())}(?![\w'])", sql)
        return is_among(name, self._named) or bool(in_sql)

    def refuse_lacking(
        self, path: str, columns: Sequence[str], used: Sequence[str], remedy: str
    ) -> None:
        """Refuses a file that lacks a column in use, which would drop or merge rows unseen.

        Only a delete mark and the updated_column may be absent, and are NULL then.
        """
        optional = *self.side.deleted_column, *self.side.updated_column
        for name, position in zip(used, positions(path, columns, used), strict=True):
            if position is None and not is_among(name, optional):
                raise CountError(f"{path} has no column {name}; {remedy}")

    def made_up(self, known: Sequence[Column]) -> list[Column]:
        """Gives the columns of files without rows, such that whatever the check names suits."""
        side = self.side
        named = *side.date_column, *side.named_columns, *side.compare
        names = [column.name for column in known] or named
        return [Column(name, Kind.UNTYPED) for name in dict.fromkeys(names)]


def positions(path: str, columns: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Finds these names among one file's columns. An error quotes none, since it may be a value."""
    own = Names(names)
    there = Names(columns)
    found: list[int | None] = []
    for name in names:
        partner = own.partner(name, there)
        places = [place for place, column in enumerate(columns) if column == partner]
        if len(places) > 1:
            raise CountError(
                f"{path} has one name for columns {places[0] + 1} and {places[1] + 1}; "
                "to go by position, set header: false and skip_rows: 1"
            )
        found.append(places[0] if places else None)
    return found


def _once_each(names: Collection[str]) -> list[str]:
    """Keeps the first spelling of each name, since files may differ in letter case."""
    first: dict[str, str] = {}
    for name in filter(None, names):
        first.setdefault(name.casefold(), name)
    return list(first.values())
