"""Counts both sides by slice, which narrows a difference down to the slices that are unequal.

A key's hash decides its slice, so a key is in the same slice on both sides. Equal measures only
clear a slice. Whether a key differs is decided by its values.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from rowcall.core.model.measurements import Counted
from rowcall.core.model.measures import Measures, total
from rowcall.core.model.results import Segment, Slot
from rowcall.measure.counting import planner
from rowcall.measure.counting.axes import is_cheap_to_cut
from rowcall.measure.counting.planner import Statement
from rowcall.measure.counting.reading import Cells, Part, Reading, by_segment, counted_of
from rowcall.measure.counting.tally import Values, add_to
from rowcall.measure.diff.unequal_keys import UnequalKey
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.segments import BySegment

ROWS_PER_SLICE = 50
FEWEST_SLICES = 3
# The slices that the days of a first count share: one for so many of the table's estimated rows, up
# to the most. Without an estimate, they are a fixed number.
ROWS_PER_FIRST_SLICE = 256
MOST_FIRST_SLICES = 4096
FIRST_SLICES = 2048
# Fewer rows in doubt than this cost less to outline than to count again.
FEWEST_ROWS_TO_NARROW = 1_000_000
# These two bound the memory: the segments times the slices of one count, and the rows of both sides
# that are fetched at once.
MOST_SLICED = 32_000
MOST_FETCHED = 60_000
# So many compared cells, short or long, take as much memory as one more row.
CELLS_PER_ROW = 10
LONG_CELLS_PER_ROW = 2
# No more of a day's rows are fetched only to list its keys, which bounds the time.
MOST_ROWS_FOR_A_LIST = 4_000_000
# The number of the one slice into which the equal ones are merged.
CLEARED = -1


class Slice(NamedTuple):
    slot: Slot
    number: int


def slices_for(rows: int, segments: int) -> int:
    return _odd_slices(min(rows // ROWS_PER_SLICE, MOST_SLICED // max(1, segments)))


def _odd_slices(slices: int) -> int:
    """Rounds a number of slices up to an odd one, and to no fewer than the fewest."""
    return max(slices | 1, FEWEST_SLICES)


def groups(counted: Counted, rows: Mapping[Slot, int]) -> Iterator[tuple[list[Slot], int]]:
    """Groups the days whose `rows` one statement can count by slice, the newest first."""
    group: list[Slot] = []
    slices = 0
    segments = 0
    for slot in sorted(rows, key=str, reverse=True):
        own_segments = max(1, len(counted.pairs(slot)))
        own_slices = slices_for(rows[slot], own_segments)
        if group and max(slices, own_slices) * (segments + own_segments) > MOST_SLICED:
            yield group, slices
            group = []
            slices = 0
            segments = 0
        group.append(slot)
        slices = max(slices, own_slices)
        segments += own_segments
    yield group, slices


def coarsely_sliced(pair: Pair, part: Part) -> Pair:
    """Cuts a first count of values into slices, so that the second need hash only a few rows.

    On a live table some row nearly always differs, so otherwise all would be hashed twice.
    """
    if not pair.source.values or pair.source.by or not _can_narrow_in_sql(pair):
        return pair
    return pair.in_slices(_first_slices(pair, part))


def _first_slices(pair: Pair, part: Part) -> int:
    estimates = [shard.relation.estimated_rows for side in pair.datasets for shard in side.shards]
    # Hops share their counts only with equal slices. If an estimate is far too low, slices have to
    # be counted again, which costs too much where Python hashes the rows.
    is_fixed = pair.check.hop or pair.is_read_by_row
    slices = FIRST_SLICES
    if not is_fixed and None not in estimates:
        rows = max(filter(None, estimates), default=0)
        slices = min(rows // ROWS_PER_FIRST_SLICE, MOST_FIRST_SLICES)
    return _odd_slices(slices // max(1, len(part.spans)))


def _can_narrow_in_sql(pair: Pair) -> bool:
    return all(
        side.key and side.key.is_hashed_in_sql and (not side.dates or side.dates.is_ordered)
        for side in pair.datasets
    )


@dataclass
class Sliced:
    """Both sides' measures by slice and segment. A fetch brings those of its slices up to date."""

    reading: Reading
    pair: Pair
    part: Part
    at: datetime
    sides: Sequence[dict[Slice, BySegment]]
    # The days past `retention`, on which a fetch leaves out the rows that only the target has.
    purged: Collection[Slot] = ()

    @classmethod
    def read(
        cls, reading: Reading, pair: Pair, part: Part, sql: Sequence[Sequence[Statement]] = ()
    ) -> "Sliced":
        """Counts a pair that has its number of slices."""
        at, *cells = reading.cells(pair, part, sql)
        return cls(reading.anew, pair, part, at, by_segment(pair, *_by_slice(*cells)))

    @classmethod
    def count(cls, reading: Reading, pair: Pair, part: Part, slices: int) -> "Sliced":
        """Counts in so many slices. Values that are read in ranges get no more than at first.

        Their ranges are many, and each answers for every slice.
        """
        is_hashed_in_sql = _can_narrow_in_sql(pair) and not pair.source.is_read_by_row
        if pair.source.values and is_hashed_in_sql and any(map(is_cheap_to_cut, pair.datasets)):
            slices = min(slices, _first_slices(pair, part))
        return cls.read(reading.anew, pair.in_slices(slices), part).narrowed()

    @property
    def counted(self) -> Counted:
        source = self.measures(SOURCE)
        target = self.measures(TARGET)
        return counted_of(self.pair, self.part, self.at, source, target)

    def rows_in_doubt(self, slots: Iterable[Slot]) -> dict[Slot, int]:
        """Gives for each of these days about how many rows a side has in unequal slices."""
        rows = Counter[Slot]()
        for key_slice in self.unequal():
            rows[key_slice.slot] += self.size(key_slice)
        return {slot: rows[slot] // 2 for slot in slots}

    def again(self, pair: Pair, part: Part) -> "Sliced":
        """Gives the days of `part` from a first count, ready to fetch their unequal slices.

        Those slices are counted again if `pair` wants distinct keys counted.
        """
        slots = set(part.slots.values())
        sides = [
            {key_slice: own for key_slice, own in side.items() if key_slice.slot in slots}
            for side in self.sides
        ]
        sliced = replace(self, pair=pair.in_slices(self.modulus), part=part, sides=sides)
        if any(dataset.counts_keys for dataset in pair.datasets):
            sliced = sliced._finer(sliced._parts())
        return sliced.narrowed()

    def narrowed(self) -> "Sliced":
        """Counts the unequal slices in finer ones, for as long as that clears most of them."""
        parts = self._parts()
        if parts == 1:
            return self
        finer = self._finer(parts)
        has_halved = 2 * finer._rows_in_unequal() <= self._rows_in_unequal()
        return finer.narrowed() if has_halved else finer

    def _rows_in_unequal(self) -> int:
        return sum(map(self.size, self.unequal()))

    def _parts(self) -> int:
        """Gives into how many parts it is worth cutting each unequal slice.

        Finer ones spare little if the rows are few, most slices are unequal, or Python hashes the
        rows. They are then made only where the rows are too many to fetch.
        """
        unequal = self.unequal()
        rows = sum(map(self.size, unequal))
        if rows <= self.most_rows or not _can_narrow_in_sql(self.pair):
            return 1
        equal_rows = sum(
            self.size(key_slice) for key_slice in self.sides[SOURCE] if key_slice.number == CLEARED
        )
        are_many = rows >= FEWEST_ROWS_TO_NARROW
        spares_much = are_many and not self.pair.is_read_by_row and equal_rows >= rows
        largest = max(map(self.size, unequal))
        if not spares_much and rows <= MOST_ROWS_FOR_A_LIST and largest <= self.most_rows:
            return 1
        cells = sum(len(self.pairs(key_slice)) for key_slice in unequal)
        return max(1, min(rows // (2 * ROWS_PER_SLICE * len(unequal)), MOST_SLICED // cells))

    def _finer(self, parts: int) -> "Sliced":
        """Counts each unequal slice again in so many parts, and merges all others into CLEARED."""
        unequal = self.unequal()
        if not unequal:
            return self
        numbers = self.numbers(unequal)
        part = self.part
        slices = self.modulus * parts

        def only_unequal(dataset: Dataset) -> Dataset:
            test = planner.in_slices(dataset, part.spans, numbers)
            return replace(dataset, slices=slices, slice_filter=test)

        only = part.only({key_slice.slot for key_slice in unequal})
        sides = Sliced.read(self.reading, self.pair.each(only_unequal), only).sides
        recounted = set(unequal)
        for fine, coarse in zip(sides, self.sides, strict=True):
            for key_slice in coarse.keys() - recounted:
                _add(fine.setdefault(Slice(key_slice.slot, CLEARED), {}), coarse[key_slice])
        pair = self.pair.in_slices(slices)
        return replace(self, pair=pair, sides=sides)

    @property
    def modulus(self) -> int:
        """The number of slices into which each day is cut."""
        return self.pair.source.slices

    def has_equal_slices(self, slot: Slot) -> bool:
        return Slice(slot, CLEARED) in self.sides[SOURCE]

    def raise_if_cancelled(self) -> None:
        self.pair.source.connector.raise_if_cancelled()

    def pairs(self, key_slice: Slice) -> dict[Segment, tuple[Measures, Measures]]:
        source, target = (side.get(key_slice, {}) for side in self.sides)
        nothing = self._nothing
        return {
            segment: (source.get(segment, nothing), target.get(segment, nothing))
            for segment in {**source, **target}
        }

    @cached_property
    def _nothing(self) -> Measures:
        return self.pair.source.nothing

    def size(self, key_slice: Slice) -> int:
        return sum(source.rows + target.rows for source, target in self.pairs(key_slice).values())

    def has_other_keys(self, key_slice: Slice) -> bool:
        return not all(
            source.has_keys_of(target) for source, target in self.pairs(key_slice).values()
        )

    def may_have_changed(self, key_slice: Slice) -> list[Segment]:
        """Gives the segments in which only a fetch can tell whether rows have other values."""
        both = self.pairs(key_slice).items()
        return [
            segment
            for segment, (ours, theirs) in both
            if ours.rows and theirs.rows and ours.values != theirs.values
        ]

    def unequal(self) -> list[Slice]:
        """Gives the slices whose measures differ, the newest days first."""
        source, target = self.sides
        found = [
            key_slice
            for key_slice in {*source, *target}
            if key_slice.number != CLEARED and source.get(key_slice) != target.get(key_slice)
            if not all(ours.equals(theirs) for ours, theirs in self.pairs(key_slice).values())
        ]
        found.sort(key=lambda key_slice: (str(key_slice.slot), key_slice.number), reverse=True)
        return found

    def measures(self, side: int) -> dict[Slot, BySegment]:
        found: dict[Slot, BySegment] = defaultdict(dict)
        for key_slice, own in self.sides[side].items():
            _add(found[key_slice.slot], own)
        return found

    @cached_property
    def most_rows(self) -> int:
        """How many rows of both sides together may be fetched at once; fewer if they are wide."""
        fields = [*self.pair.source.compared, *self.pair.target.compared]
        weight = sum(
            1 / (LONG_CELLS_PER_ROW if field.may_be_long else CELLS_PER_ROW) for field in fields
        )
        return int(MOST_FETCHED / (1 + weight / 2))

    def clear(self, key: UnequalKey) -> None:
        """Counts a fetched key as if the target had had the source's rows all along."""
        target = self.sides[TARGET][Slice(key.slot, key.locator % self.modulus)]
        for segment, measures in key.source.measures.items():
            add_to(target, segment, measures)
        for segment, measures in key.target.measures.items():
            add_to(target, segment, measures.negated())
            if not target[segment].rows:
                del target[segment]

    def numbers(self, slices: Iterable[Slice]) -> dict[int, set[int]]:
        """Gives these slices' numbers by bucket."""
        by_slot = defaultdict(set)
        for slot, number in slices:
            by_slot[slot].add(number)
        return {
            bucket: by_slot[slot] for bucket, slot in self.part.slots.items() if slot in by_slot
        }


def _by_slice(ours: Cells, theirs: Cells) -> Sequence[dict[Slice, dict[Values, Measures]]]:
    """Sorts both sides' cells into slices, and merges the slices that have the same rows."""
    sides: Sequence[dict[Slice, dict[Values, Measures]]] = defaultdict(dict), defaultdict(dict)
    for slot in {**ours, **theirs}:
        our_cell = ours.get(slot, {})
        their_cell = theirs.get(slot, {})
        unequal = {values[-1] for values in our_cell.keys() ^ their_cell.keys()}
        for values in our_cell.keys() & their_cell.keys():
            if not our_cell[values].equals(their_cell[values]):
                unequal.add(values[-1])
        for side, cell in zip(sides, (our_cell, their_cell), strict=True):
            equal = defaultdict(list)
            for values, measures in cell.items():
                if values[-1] in unequal:
                    side[Slice(slot, int(values[-1][0] or 0))][values[:-1]] = measures
                else:
                    equal[values[:-1]].append(measures)
            if equal:
                side[Slice(slot, CLEARED)] = {values: total(own) for values, own in equal.items()}
    return sides


def _add(so_far: BySegment, part: BySegment) -> None:
    """Adds up by segment. Where distinct keys were not counted, none is known to repeat."""
    for segment, measures in part.items():
        if measures.keys is None:
            measures = measures._replace(keys=measures.rows)
        add_to(so_far, segment, measures)
