"""Decides by their values which fetched rows of both sides are the same, and where they differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rowcall.measure.count_queries import Fetched
from rowcall.measure.equality.field import Value
from rowcall.measure.measures import RowChecksum

# Rows, each with how often it is there.
Rows = Mapping[Fetched, int]


class Cell(NamedTuple):
    """A value in which two rows differ. `place` is that of its field."""

    place: int
    source: Value
    target: Value


class Change(NamedTuple):
    """Two rows that stand for the same one, and differ."""

    source: Fetched
    target: Fetched
    cells: Sequence[Cell]


class Match(NamedTuple):
    source: Fetched
    target: Fetched
    times: int


@dataclass(frozen=True)
class Matcher:
    source: RowChecksum
    target: RowChecksum

    @cached_property
    def every_place(self) -> range:
        return range(len(self.source.fields))

    def cells(self, ours: Fetched, theirs: Fetched, places: Sequence[int]) -> Iterator[Cell]:
        for place in places:
            a, b = self.source.fields[place], self.target.fields[place]
            raw, other = ours.cells[place], theirs.cells[place]
            cell = Cell(place, a.value(raw), b.value(other))
            if cell.source != cell.target and set(a.values(raw)).isdisjoint(b.values(other)):
                yield cell

    def change(self, ours: Rows, theirs: Rows) -> Change | None:
        """Finds, among the rows of one key, one of each side that the other side has not."""
        if len(ours) > 1 or len(theirs) > 1:
            ours, theirs = Counter(ours), Counter(theirs)
            self.pair_off(ours, theirs, self.every_place)
        if not ours or not theirs:
            return None
        # The same two on every night, whatever the order in which they came.
        a, b = (min(rows, key=lambda row: row.inputs[-2]) for rows in (ours, theirs))
        cells = list(self.cells(a, b, self.every_place[self.source.key_parts :]))
        return Change(a, b, cells) if cells else None

    def pair_off(
        self, ours: Counter[Fetched], theirs: Counter[Fetched], places: Sequence[int]
    ) -> list[Match]:
        """Takes out of both the rows that are equal in these places, and gives them."""
        fields = self.source.fields
        firm = [place for place in places if fields[place].has_one_form]
        loose = [place for place in places if place not in firm]
        # A finer time may be either of two coarser ones, so the earliest rows choose first.
        waiting = defaultdict(list)
        for row in self._in_order(theirs, self.target, loose) if ours else ():
            for name in self._names(row, self.target, firm, loose):
                waiting[name].append(row)
        found = []
        for row in self._in_order(ours, self.source, loose) if theirs else ():
            for name in self._names(row, self.source, firm, loose):
                for other in waiting[name]:
                    times = min(ours[row], theirs[other])
                    if times and not any(self.cells(row, other, places)):
                        found.append(Match(row, other, times))
                        ours[row] -= times
                        theirs[other] -= times
        for rows in (ours, theirs):
            for row in [row for row, times in rows.items() if not times]:
                del rows[row]
        return found

    def _in_order(self, rows: Rows, side: RowChecksum, loose: Sequence[int]) -> list[Fetched]:
        def order(row: Fetched) -> list[list[str]]:
            return [sorted(map(str, side.fields[i].values(row.cells[i]))) for i in loose]

        return sorted(rows, key=order)

    def _names(
        self, row: Fetched, side: RowChecksum, firm: Sequence[int], loose: Sequence[int]
    ) -> list[tuple[Value, ...]]:
        """Gives the names under which an equal row would be found, by its first loose value."""
        start = tuple(side.fields[place].value(row.cells[place]) for place in firm)
        last = side.fields[loose[0]].values(row.cells[loose[0]]) if loose else [None]
        return [(*start, value) for value in sorted(set(last), key=str)]
