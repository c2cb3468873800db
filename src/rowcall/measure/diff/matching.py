"""Decides by their values which fetched rows of both sides are the same, and where they differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import ne
from typing import NamedTuple

from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.diff.equal_forms import Forms, equal_forms
from rowcall.measure.diff.pairing_off import most_pairs
from rowcall.measure.equality.field import Value
from rowcall.measure.sides.measures import RowChecksum

# Rows, each with how often it is there.
Rows = Mapping[Fetched, int]
# A value that more rows than this share is too common to tell which row is a copy of which.
MOST_CANDIDATES = 20


class Cell(NamedTuple):
    """A value in which two rows differ. `place` is that of its field."""

    place: int
    source: Value
    target: Value


class Change(NamedTuple):
    """Two rows that stand for the same one and differ, and how often they are there."""

    source: Fetched
    target: Fetched
    cells: Sequence[Cell]
    times: int = 1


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
        return range(len(self.source.compared))

    @cached_property
    def _value_places(self) -> range:
        return self.every_place[self.source.key_parts :]

    def changes(self, keys: Sequence[tuple[Rows, Rows]]) -> list[list[Change]]:
        """Pairs each key's rows in the source with the target's, and gives the pairs that differ.

        It takes many keys at once, since cells are compared most cheaply by column.
        """
        found: list[list[Change]] = []
        # The pairs that may differ, each with the list of its key.
        pairs: list[Match] = []
        lists: list[list[Change]] = []
        for ours, theirs in keys:
            changes, matches = self._paired(ours, theirs)
            found.append(changes)
            pairs += matches
            lists += [changes] * len(matches)
        for match, changes, places in zip(pairs, lists, self._doubtful_places(pairs), strict=True):
            if cells := self._cells(match.source, match.target, places):
                changes.append(Change(match.source, match.target, cells, match.times))
        return found

    def _paired(self, ours: Rows, theirs: Rows) -> tuple[list[Change], list[Match]]:
        """Pairs the rows of one key. Gives the pairs known to differ, and those yet to compare."""
        if not ours or not theirs:
            return [], []
        if len(ours) == 1 and len(theirs) == 1:
            return [], list(_zipped(list(ours.items()), list(theirs.items())))
        ours = Counter(ours)
        theirs = Counter(theirs)
        self.pair_off(ours, theirs, self.every_place)
        changes = [change for change in self.likely_changes(ours, theirs) if change.cells]
        # What is left is paired in the order of its hashes, which gives the same pairs every night.
        return changes, list(_zipped(_by_hash(+ours), _by_hash(+theirs)))

    def _doubtful_places(self, pairs: Sequence[Match]) -> list[list[int]]:
        """Gives for each pair of rows the places of the cells that their tokens do not clear."""
        if not pairs:
            return []
        doubtful: list[list[int]] = [[] for _ in pairs]
        our_columns = list(zip(*[pair.source.cells for pair in pairs], strict=True))
        their_columns = list(zip(*[pair.target.cells for pair in pairs], strict=True))
        for place in self._value_places:
            ours = self.source.fields[place].tokens_of_held(our_columns[place])
            theirs = self.target.fields[place].tokens_of_held(their_columns[place])
            for places in compress(doubtful, map(ne, ours, theirs)):
                places.append(place)
        return doubtful

    def _cells(self, ours: Fetched, theirs: Fetched, places: Sequence[int]) -> list[Cell]:
        """Gives the cells, among those in these places, in which two rows differ."""
        cells = []
        for place in places:
            field = self.source.fields[place]
            our_forms = field.values(ours.cells[place])
            their_forms = self.target.fields[place].values(theirs.cells[place])
            if not field.are_equal(our_forms, their_forms):
                cells.append(Cell(place, our_forms[0], their_forms[0]))
        return cells

    def likely_changes(self, ours: Counter[Fetched], theirs: Counter[Fetched]) -> list[Change]:
        """Pairs unequal rows that share at least half of their values, and subtracts them."""
        having = defaultdict(list)
        for row in ours:
            for cell in enumerate(self.source.values_of(row.cells)):
                having[cell].append(row)
        found = []
        for copy in theirs:
            sharing = (having[cell] for cell in enumerate(self.target.values_of(copy.cells)))
            votes = Counter(row for rows in sharing if len(rows) <= MOST_CANDIDATES for row in rows)
            for row, _ in votes.most_common():
                times = min(ours[row], theirs[copy])
                if not times:
                    continue
                cells = self._cells(row, copy, self._value_places)
                if 2 * len(cells) > len(self.every_place):
                    break
                ours[row] -= times
                theirs[copy] -= times
                found.append(Change(row, copy, cells, times))
        return found

    def pair_off(
        self, ours: Counter[Fetched], theirs: Counter[Fetched], places: Sequence[int]
    ) -> list[Match]:
        """Pairs all it can of the rows that are equal in these places, and removes them."""
        if not ours or not theirs:
            return []
        originals = _by_forms(ours, self.source, places)
        copies = _by_forms(theirs, self.target, places)
        has = {forms: rows.total() for forms, rows in originals.items()}
        needs = {forms: rows.total() for forms, rows in copies.items()}
        found = []
        partners = equal_forms(originals, copies, [self.source.fields[i] for i in places])
        for (our_forms, their_forms), number in most_pairs(has, needs, partners).items():
            our_rows = _taken(originals[our_forms], number)
            their_rows = _taken(copies[their_forms], number)
            for match in _zipped(our_rows, their_rows):
                found.append(match)
                _take_out(ours, match.source, match.times)
                _take_out(theirs, match.target, match.times)
        return found


def _by_forms(
    rows: Rows, side: RowChecksum, places: Sequence[int]
) -> dict[Forms, Counter[Fetched]]:
    found = defaultdict[Forms, Counter[Fetched]](Counter)
    for row, times in rows.items():
        forms = (tuple(dict.fromkeys(side.fields[i].values(row.cells[i]))) for i in places)
        found[tuple(forms)][row] = times
    return found


def _taken(rows: Counter[Fetched], number: int) -> list[tuple[Fetched, int]]:
    """Takes so many rows out, and gives them."""
    taken = []
    while number:
        row, times = rows.popitem()
        if times > number:
            rows[row] = times - number
        taken.append((row, min(times, number)))
        number -= taken[-1][1]
    return taken


def _take_out(rows: Counter[Fetched], row: Fetched, times: int) -> None:
    rows[row] -= times
    if not rows[row]:
        del rows[row]


def _by_hash(rows: Rows) -> list[tuple[Fetched, int]]:
    return [(row, rows[row]) for row in sorted(rows, key=lambda row: row.row_hash)]


def _zipped(ours: list[tuple[Fetched, int]], theirs: list[tuple[Fetched, int]]) -> Iterator[Match]:
    """Pairs the rows of two lists from their ends, each as often as it is there."""
    while ours and theirs:
        row, has = ours.pop()
        copy, needs = theirs.pop()
        yield Match(row, copy, min(has, needs))
        if has > needs:
            ours.append((row, has - needs))
        elif needs > has:
            theirs.append((copy, needs - has))
