"""Finds which rows of two sides are equal, where a cell may have several forms or a tolerance."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import product

from rowcall.measure.equality.field import Field, Value

# For each cell of a row, the forms that its value may have.
Forms = tuple[tuple[Value, ...], ...]
# Equal rows are found through a dict. Its keys hold at most so many cells with several forms, since
# each of those doubles the number of keys that a row has.
MOST_LOOSE_IN_A_NAME = 3


def equal_forms(
    ours: Collection[Forms], theirs: Collection[Forms], fields: Sequence[Field]
) -> dict[Forms, list[Forms]]:
    """Finds for each of our rows those of theirs that are equal to it."""
    columns = [set(column) for column in zip(*ours, *theirs, strict=True)]
    by_variety = sorted(range(len(columns)), key=lambda place: -len(columns[place]))
    near = [place for place in by_variety if fields[place].within]
    loose = [
        place
        for place in by_variety
        if place not in near and any(len(forms) > 1 for forms in columns[place])
    ]
    # A row's `names` are its keys in the dict. The cells that they leave out are compared later.
    left_out = [*near, *loose[MOST_LOOSE_IN_A_NAME:]]

    def names(row: Forms) -> Iterator[tuple[Value, ...]]:
        return product(*(cell for place, cell in enumerate(row) if place not in left_out))

    by_name = defaultdict[tuple[Value, ...], _Candidates](lambda: _Candidates(fields, near))
    for copy in theirs:
        for name in names(copy):
            by_name[name].rows.append(copy)

    def equal_to(row: Forms) -> list[Forms]:
        groups = (by_name[name] for name in names(row) if name in by_name)
        candidates = dict.fromkeys(copy for group in groups for copy in group.in_reach_of(row))
        return [
            copy
            for copy in candidates
            if all(fields[place].are_equal(row[place], copy[place]) for place in left_out)
        ]

    return {row: equal_to(row) for row in ours}


class _Candidates:
    """Rows with one name. A cell with a tolerance narrows them down, since they may be many."""

    def __init__(self, fields: Sequence[Field], near: Sequence[int]) -> None:
        self.rows: list[Forms] = []
        self._fields = fields
        self._near = near

    def in_reach_of(self, row: Forms) -> Sequence[Forms]:
        if not self._near:
            return self.rows
        place = self._near[0]
        reach = self._fields[place].reach(row[place])
        if not reach:
            return self._without_position.get(row[place], ())
        start = bisect_left(self._in_order, reach[0], key=lambda entry: entry[0])
        end = bisect_right(self._in_order, reach[1], key=lambda entry: entry[0])
        return [copy for _, copy in self._in_order[start:end]]

    def _positions(self, row: Forms) -> list[Decimal]:
        place = self._near[0]
        return self._fields[place].positions(row[place])

    @cached_property
    def _in_order(self) -> list[tuple[Decimal, Forms]]:
        placed = ((position, row) for row in self.rows for position in self._positions(row))
        return sorted(placed, key=lambda entry: entry[0])

    @cached_property
    def _without_position(self) -> dict[tuple[Value, ...], list[Forms]]:
        found = defaultdict(list)
        for row in self.rows:
            if not self._positions(row):
                found[row[self._near[0]]].append(row)
        return found
