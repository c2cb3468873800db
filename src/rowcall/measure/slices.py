"""Narrows a difference to keys: both sides are counted by slice, and unequal slices are fetched.

A key's hash decides its slice, so a key is in the same slice on both sides. Equal measures only
clear a slice. Whether a key differs is decided here, by its values.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from rowcall.core.measures import Measures
from rowcall.core.results import Segment, Slot
from rowcall.errors import TooMuchError
from rowcall.measure import count_queries, planner
from rowcall.measure.count_queries import ROWS_AT_ONCE, Fetched
from rowcall.measure.dataset import Dataset
from rowcall.measure.keys import PlainKey
from rowcall.measure.pairing import Pair
from rowcall.measure.reading import Part, Reading
from rowcall.measure.values import as_text

ROWS_PER_SLICE, FEWEST_SLICES = 50, 3
# These two bound the memory: the segments times the slices of one count, and the rows of both
# sides that are fetched at once.
MOST_SLICED, MOST_FETCHED = 32_000, 60_000

BySegment = dict[Segment, Measures]


class Slice(NamedTuple):
    slot: Slot
    number: int


class KeyRows(NamedTuple):
    """What one side has under one key."""

    measures: BySegment
    rows: list[Fetched]

    @property
    def number(self) -> int:
        return sum(measures.rows for measures in self.measures.values())


class UnequalKey(NamedTuple):
    slot: Slot
    plain: PlainKey
    source: KeyRows
    target: KeyRows


def slices_for(rows: int, segments: int) -> int:
    return max(min(rows // ROWS_PER_SLICE, MOST_SLICED // max(1, segments)) | 1, FEWEST_SLICES)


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

        def by_slice(dataset: Dataset) -> dict[Slice, BySegment]:
            buckets = count_queries.count(dataset, part.spans, part.statements(dataset))
            raw: dict[Slice, dict[count_queries.Values, Measures]] = defaultdict(dict)
            for slot, cell in part.by_slot(buckets).items():
                for values, measures in cell.items():
                    raw[Slice(slot, int(values[-1] or 0))][values[:-1]] = measures
            return {one: pair.segments(cell) for one, cell in raw.items()}

        return cls(reading, pair, part, reading.on_both(pair, by_slice))

    def pairs(self, one: Slice) -> dict[Segment, tuple[Measures, Measures]]:
        source, target = (side.get(one, {}) for side in self.sides)
        nothing = self.pair.source.nothing
        return {s: (source.get(s, nothing), target.get(s, nothing)) for s in {**source, **target}}

    def size(self, one: Slice) -> int:
        return sum(source.rows + target.rows for source, target in self.pairs(one).values())

    def has_other_keys(self, one: Slice) -> bool:
        return not all(source.has_keys_of(target) for source, target in self.pairs(one).values())

    def unequal(self) -> list[Slice]:
        """Gives the slices whose measures differ, the newest days first."""
        every = sorted({*self.sides[0], *self.sides[1]}, key=lambda s: (str(s.slot), s.number))
        return [s for s in every[::-1] if not all(a.equals(b) for a, b in self.pairs(s).values())]

    def measures(self, side: int) -> dict[Slot, BySegment]:
        found: dict[Slot, BySegment] = defaultdict(dict)
        for one, by_segment in self.sides[side].items():
            of_slot = found[one.slot]
            for segment, measures in by_segment.items():
                of_slot[segment] = of_slot.get(segment, Measures()).plus(measures)
        return found

    def batches(self, slices: Iterator[Slice]) -> Iterator[list[Slice]]:
        batch: list[Slice] = []
        rows = 0
        for one in slices:
            if batch and rows + self.size(one) > MOST_FETCHED:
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
        numbers = {
            bucket: some
            for bucket, slot in self.part.slots.items()
            if (some := {one.number for one in slices if one.slot == slot})
        }
        fetched = self.reading.on_both(self.pair, lambda dataset: self._rows(dataset, numbers))
        if fetched[0] is None or fetched[1] is None:
            return None
        source, target = (self._by_key(side, fetched[side] or Counter(), slices) for side in (0, 1))
        found = []
        for slot, plain in {**source, **target}:
            ours, theirs = source.get((slot, plain), {}), target.get((slot, plain), {})
            if _figures(ours) != _figures(theirs):
                key = UnequalKey(slot, plain, self._of_key(0, ours), self._of_key(1, theirs))
                found += [key] * (not _are_equal(key.source.measures, key.target.measures))
        return found

    def _rows(
        self, dataset: Dataset, numbers: Mapping[int, Collection[int]]
    ) -> Counter[Fetched] | None:
        def gather(rows: Iterator[Fetched]) -> Counter[Fetched]:
            found: Counter[Fetched] = Counter()
            wanted = (r for r in rows if r.inputs[-1] % dataset.slices in numbers.get(r.bucket, ()))
            while some := list(islice(wanted, ROWS_AT_ONCE)):
                found.update(some)
                if len(found) > 4 * MOST_FETCHED:
                    raise _TooManyAlike
            return found

        if dataset.relation.is_empty:
            return Counter()
        sql = planner.fetching(dataset, self.part.spans, numbers)
        try:
            return count_queries.fetch(dataset, self.part.spans, sql, gather)
        except _TooManyAlike:
            return None

    def _by_key(
        self, side: int, rows: Counter[Fetched], slices: Collection[Slice]
    ) -> dict[tuple[Slot, PlainKey], dict[Fetched, int]]:
        """Groups one side's rows by key, and takes their measures for those of the slices."""
        dataset = self.pair.datasets[side]
        assert dataset.key
        by_key: dict[tuple[Slot, PlainKey], dict[Fetched, int]] = defaultdict(dict)
        by_slice: dict[Slice, dict[Fetched, int]] = {one: {} for one in slices}
        for row, times in rows.items():
            slot = self.part.slots[row.bucket]
            by_key[slot, dataset.key.plain(row.key)][row] = times
            by_slice[Slice(slot, int(row.inputs[-1]) % dataset.slices)][row] = times
        self.sides[side].update({one: self._measured(side, own) for one, own in by_slice.items()})
        return by_key

    def _of_key(self, side: int, rows: Mapping[Fetched, int]) -> KeyRows:
        return KeyRows(self._measured(side, rows), list(rows))

    def _measured(self, side: int, rows: Mapping[Fetched, int]) -> BySegment:
        by_values = defaultdict(list)
        for row in rows:
            by_values[row.segment].append(row)
        add_up = self.pair.datasets[side].add_up
        return self.pair.segments(
            {
                tuple(map(as_text, values)): add_up(
                    [row.inputs for row in own], [rows[row] for row in own]
                )._replace(keys=len({row.key for row in own}))
                for values, own in by_values.items()
            }
        )


class _TooManyAlike(TooMuchError):
    """There are more rows than may be held. It is a CountError, so that it stops the query."""


def _figures(rows: Mapping[Fetched, int]) -> list[tuple[object, ...]]:
    """Gives what is compared of a key's rows, for a quick test that clears nearly all keys."""
    return [(row.segment, row.inputs[:-1], times) for row, times in rows.items()]


def _are_equal(source: BySegment, target: BySegment) -> bool:
    """Compares one key's measures. Its hashes are left out, since the key itself is the same."""
    return source.keys() == target.keys() and all(
        ours._replace(checksum=None).equals(target[segment]._replace(checksum=None))
        for segment, ours in source.items()
    )
