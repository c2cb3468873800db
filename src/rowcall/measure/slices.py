"""Narrows a difference to keys: both sides are counted by slice, and unequal slices are fetched.

A key's hash decides its slice, so a key is in the same slice on both sides. Equal measures only
clear a slice. Whether a key differs is decided by its values.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from rowcall.core.measurements import Counted
from rowcall.core.measures import Measures
from rowcall.core.results import Segment, Slot
from rowcall.errors import TooMuchError
from rowcall.measure import count_queries, planner
from rowcall.measure.count_queries import Fetched, Values
from rowcall.measure.dataset import Dataset
from rowcall.measure.pair import BySegment, Pair
from rowcall.measure.reading import Part, Reading, by_segment
from rowcall.measure.unequal_keys import UnequalKey, measured, unequal_keys

ROWS_PER_SLICE, FEWEST_SLICES = 50, 3
# These two bound the memory: the segments times the slices of one count, and the rows of both
# sides that are fetched at once. A cell weighs on top of its row.
MOST_SLICED, MOST_FETCHED = 32_000, 60_000
CELLS_PER_ROW, LONG_CELLS_PER_ROW = 10, 2
# Unequal slices are counted again in finer ones, if they are at most this part of all rows.
FEW_UNEQUAL = 0.25
ROWS_PER_FINE_SLICE = 8
# The number of the one slice into which the equal ones are merged.
CLEARED = -1


class Slice(NamedTuple):
    slot: Slot
    number: int


def slices_for(rows: int, segments: int) -> int:
    return max(min(rows // ROWS_PER_SLICE, MOST_SLICED // max(1, segments)) | 1, FEWEST_SLICES)


def groups(counted: Counted, slots: Sequence[Slot]) -> Iterator[tuple[list[Slot], int]]:
    """Groups the days that one statement can count by slice, the newest first."""
    group: list[Slot] = []
    slices = segments = 0
    for slot in sorted(slots, key=str, reverse=True):
        own_segments = max(1, len(counted.pairs(slot)))
        own_slices = slices_for(counted.most_rows(slot), own_segments)
        if group and max(slices, own_slices) * (segments + own_segments) > MOST_SLICED:
            yield group, slices
            group, slices, segments = [], 0, 0
        group.append(slot)
        slices, segments = max(slices, own_slices), segments + own_segments
    yield group, slices


@dataclass
class Sliced:
    """Both sides' measures by slice and segment. A fetch replaces those of its slices."""

    reading: Reading
    pair: Pair
    part: Part
    sides: Sequence[dict[Slice, BySegment]]

    @classmethod
    def count(cls, reading: Reading, pair: Pair, part: Part, slices: int) -> "Sliced":
        pair = pair.each(lambda dataset: replace(dataset, slices=slices))
        sliced = cls(reading, pair, part, _count(reading, pair, part))
        sliced._merge_equal()
        return sliced._finer() or sliced

    def _merge_equal(self) -> None:
        unequal = set(self.unequal())
        for side in self.sides:
            for one in [one for one in side if one not in unequal]:
                _add(side.setdefault(Slice(one.slot, CLEARED), {}), side.pop(one))

    def _finer(self) -> "Sliced | None":
        """Counts the unequal slices in finer ones, where that spares fetching many rows."""
        unequal, source = self.unequal(), self.pair.source
        rows = sum(map(self.size, unequal))
        every = sum(m.rows for side in self.sides for one in side.values() for m in one.values())
        is_in_sql = all(
            not one.is_read_by_row and (not one.dates or one.dates.is_ordered)
            for one in self.pair.datasets
        )
        if not is_in_sql or not self._most_rows < rows <= every * FEW_UNEQUAL:
            return None
        cells = sum(len(self.pairs(one)) for one in unequal)
        parts = min(rows // (2 * ROWS_PER_FINE_SLICE * len(unequal)), MOST_SLICED // cells)
        if parts < 2:
            return None
        numbers, part = self._numbers(unequal), self.part

        def finer(dataset: Dataset) -> Dataset:
            return replace(dataset, slices=source.slices * parts)

        def only_unequal(dataset: Dataset) -> Dataset:
            test = planner.in_slices(dataset, part.spans, numbers)
            return replace(finer(dataset), filters=[*dataset.filters, test])

        only = part.only({one.slot for one in unequal})
        sides = _count(self.reading, self.pair.each(only_unequal), only)
        for fine, coarse in zip(sides, self.sides, strict=True):
            fine.update({one: own for one, own in coarse.items() if one.number == CLEARED})
        return Sliced(self.reading, self.pair.each(finer), part, sides)

    def pairs(self, one: Slice) -> dict[Segment, tuple[Measures, Measures]]:
        source, target = (side.get(one, {}) for side in self.sides)
        nothing = self._nothing
        return {s: (source.get(s, nothing), target.get(s, nothing)) for s in {**source, **target}}

    @cached_property
    def _nothing(self) -> Measures:
        return self.pair.source.nothing

    def size(self, one: Slice) -> int:
        return sum(source.rows + target.rows for source, target in self.pairs(one).values())

    def has_other_keys(self, one: Slice) -> bool:
        return not all(source.has_keys_of(target) for source, target in self.pairs(one).values())

    def may_have_changed(self, one: Slice) -> list[Segment]:
        """Gives the segments in which only a fetch can tell whether rows have other values."""
        both = self.pairs(one).items()
        return [s for s, (a, b) in both if a.rows and b.rows and a.values != b.values]

    def unequal(self) -> list[Slice]:
        """Gives the slices whose measures differ, the newest days first."""
        source, target = self.sides
        found = [
            one
            for one in {*source, *target}
            if one.number != CLEARED and source.get(one) != target.get(one)
            if not all(a.equals(b) for a, b in self.pairs(one).values())
        ]
        return sorted(found, key=lambda one: (str(one.slot), one.number), reverse=True)

    def measures(self, side: int) -> dict[Slot, BySegment]:
        found: dict[Slot, BySegment] = defaultdict(dict)
        for one, own in self.sides[side].items():
            _add(found[one.slot], own)
        return found

    @cached_property
    def _most_rows(self) -> int:
        fields = [f for one in self.pair.datasets if one.values for f in one.values.fields]
        weight = sum(1 / (LONG_CELLS_PER_ROW if f.may_be_long else CELLS_PER_ROW) for f in fields)
        return int(MOST_FETCHED / (1 + weight / 2))

    def batches(self, slices: Iterator[Slice]) -> Iterator[list[Slice]]:
        batch: list[Slice] = []
        rows = 0
        for one in slices:
            if batch and rows + self.size(one) > self._most_rows:
                yield batch
                batch, rows = [], 0
            batch.append(one)
            rows += self.size(one)
        if batch:
            yield batch

    def fetch(self, slices: Collection[Slice]) -> list[UnequalKey] | None:
        """Fetches these slices, and gives their keys whose rows are not equal on both sides.

        Gives None if they hold too many different rows, since the keys are nearly all alike.
        """
        numbers = self._numbers(slices)
        source, target = self.reading.on_both(self.pair, lambda one: self._rows(one, numbers))
        if source is None or target is None:
            return None
        ours, theirs = self._by_slice(source), self._by_slice(target)
        for one in slices:
            both = measured(self.pair, ours[one], theirs[one])
            self.sides[0][one], self.sides[1][one] = both
        return [
            key
            for one in slices
            for key in unequal_keys(self.pair, one.slot, ours[one], theirs[one])
        ]

    def _numbers(self, slices: Iterable[Slice]) -> dict[int, set[int]]:
        """Gives these slices' numbers by bucket."""
        by_slot = defaultdict(set)
        for slot, number in slices:
            by_slot[slot].add(number)
        return {
            bucket: by_slot[slot] for bucket, slot in self.part.slots.items() if slot in by_slot
        }

    def _rows(
        self, dataset: Dataset, numbers: Mapping[int, Collection[int]]
    ) -> Counter[Fetched] | None:
        most = 4 * self._most_rows

        def gather(rows: Iterator[Fetched]) -> Counter[Fetched]:
            found: Counter[Fetched] = Counter()
            while some := list(islice(rows, most)):
                found.update(some)
                if len(found) > most:
                    raise _TooManyAlike
            return found

        if dataset.relation.is_empty:
            return Counter()
        sql = planner.fetching(dataset, self.part.spans, numbers)
        try:
            return count_queries.fetch(dataset, self.part.spans, sql, gather, numbers)
        except _TooManyAlike:
            return None

    def _by_slice(self, rows: Counter[Fetched]) -> dict[Slice, dict[Fetched, int]]:
        found: dict[Slice, dict[Fetched, int]] = defaultdict(dict)
        slots, slices = self.part.slots, self.pair.source.slices
        for row, times in rows.items():
            found[Slice(slots[row.bucket], int(row.inputs[-1]) % slices)][row] = times
        return found


def _count(reading: Reading, pair: Pair, part: Part) -> Sequence[dict[Slice, BySegment]]:
    def by_slice(dataset: Dataset) -> dict[Slice, dict[Values, Measures]]:
        buckets = count_queries.count(dataset, part.spans, part.statements(dataset))
        found: dict[Slice, dict[Values, Measures]] = defaultdict(dict)
        for slot, cell in part.by_slot(buckets).items():
            for values, measures in cell.items():
                found[Slice(slot, int(values[-1][0] or 0))][values[:-1]] = measures
        return found

    return by_segment(pair, *reading.on_both(pair, by_slice))


def _add(total: BySegment, part: BySegment) -> None:
    """Adds up by segment. Where distinct keys were not counted, none is known to repeat."""
    for segment, measures in part.items():
        measures = measures if measures.keys is not None else measures._replace(keys=measures.rows)
        total[segment] = total[segment].plus(measures) if segment in total else measures


class _TooManyAlike(TooMuchError):
    """There are more rows than may be held. It is a CountError, so that it stops the query."""
