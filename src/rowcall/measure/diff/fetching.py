"""Fetches the rows of any number of slices in few passes, and compares them batch by batch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from rowcall.errors import TooMuchError
from rowcall.measure.counting import planner
from rowcall.measure.counting.buckets import BucketSorter
from rowcall.measure.counting.ranges import Answer, RangeReader
from rowcall.measure.counting.single_rows import Fetched, taken_apart
from rowcall.measure.diff.bins import Bins
from rowcall.measure.diff.matching import Rows
from rowcall.measure.diff.outline import InDoubt, Outline, can_outline, outline_of
from rowcall.measure.diff.slices import MOST_SLICED, Slice, Sliced
from rowcall.measure.diff.unequal_keys import UnequalKey, measured, unequal_keys
from rowcall.measure.sides.both_sides import SOURCE, TARGET, on_both_sides
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.shards import Shard, on_each

# With so many slices, each hash of a key has one of its own.
EVERY_HASH = 2**32
# A batch may have so many times the different rows that it was planned for.
LEEWAY = 4
RowsBySlice = dict[Slice, dict[Fetched, int]]
BothSides = tuple[RowsBySlice, RowsBySlice]


class Batch(NamedTuple):
    slices: Sequence[Slice]
    # Their keys whose rows are not equal on both sides. None if they hold too many different rows,
    # since the keys are nearly all alike.
    keys: Sequence[UnequalKey] | None


class TooManyAlikeError(TooMuchError):
    """A slice has more rows than may be held."""

    def __init__(self) -> None:
        super().__init__(
            "Too many rows have the same key to tell how many differ; "
            "set key to the columns that identify a row"
        )


def fetch(
    sliced: Sliced, slices: Sequence[Slice], wants: Callable[[Slice], bool] = lambda _: True
) -> Iterator[Batch]:
    """Compares those of these slices that are still wanted when their turn comes.

    Afterwards, a slice's measures differ by just the keys that were found in it.
    """
    are_many = sum(map(sliced.size, slices)) > sliced.most_rows
    left = list(slices)
    if are_many and all(map(can_outline, sliced.pair.datasets)):
        left = []
        for key_slices, sides in _fetched(sliced, slices, wants, outline_of(sliced, slices)):
            explained = [
                key_slice
                for key_slice in key_slices
                if sides and _explains(sliced, key_slice, sides)
            ]
            left += sorted(set(key_slices).difference(explained), key=str)
            if sides and explained:
                yield Batch(explained, _unequal_keys(sliced, explained, sides))
    for key_slices, sides in _fetched(sliced, list(filter(wants, left)), wants, None):
        if sides is None:
            yield Batch(key_slices, None)
            continue
        for key_slice in key_slices:
            source, target = measured(sliced.pair, *(side[key_slice] for side in sides))
            sliced.sides[SOURCE][key_slice] = source
            sliced.sides[TARGET][key_slice] = target
        yield Batch(key_slices, _unequal_keys(sliced, key_slices, sides))


def _fetched(
    sliced: Sliced,
    slices: Sequence[Slice],
    wants: Callable[[Slice], bool],
    outline: Outline | None,
) -> Iterator[tuple[list[Slice], BothSides | None]]:
    """Yields both sides' rows in batches: all of a slice's, or those that an outline doubts."""
    if not slices:
        return

    def size(key_slice: Slice) -> int:
        rows = sliced.size(key_slice)
        return min(rows, outline.sizes[key_slice.number]) if outline else rows

    batches = list(_batches(slices, size, sliced.most_rows))

    def of_side(side: int) -> list[Bins[Fetched]]:
        dataset = sliced.pair.datasets[side]
        return _rows(sliced, dataset, batches, outline.sides[side] if outline else None)

    sides = on_both_sides(sliced.pair.check, sliced.reading.connections, of_side)
    for number, batch in enumerate(batches):
        sliced.raise_if_cancelled()
        if wanted := list(filter(wants, batch)):
            source, target = (_by_slice(sliced, side, number, sliced.modulus) for side in sides)
            yield wanted, None if source is None or target is None else (source, target)


def fetch_keys(
    sliced: Sliced, dataset: Dataset, keys: Collection[Slice]
) -> dict[Slice, Rows] | None:
    """Fetches one side's rows of single keys, whose locators stand for the slices' numbers."""
    shards = _rows(sliced, replace(dataset, slices=EVERY_HASH), [keys], None)
    found = _by_slice(sliced, shards, 0, EVERY_HASH)
    return None if found is None else dict(found)


def _batches(
    slices: Iterable[Slice], size: Callable[[Slice], int], most_rows: int
) -> Iterator[list[Slice]]:
    batch: list[Slice] = []
    rows = 0
    for key_slice in slices:
        if batch and rows + size(key_slice) > most_rows:
            yield batch
            batch = []
            rows = 0
        batch.append(key_slice)
        rows += size(key_slice)
    yield batch


def _rows(
    sliced: Sliced,
    dataset: Dataset,
    batches: Sequence[Collection[Slice]],
    in_doubt: Sequence[Sequence[InDoubt]] | None,
) -> list[Bins[Fetched]]:
    """Sorts each shard's rows of these slices by batch; with `in_doubt`, only those rows."""
    spans = sliced.part.spans
    numbers = sliced.numbers(chain.from_iterable(batches))
    slots = sliced.part.slots
    batch_of = {(slot, number): n for n, batch in enumerate(batches) for slot, number in batch}

    def sort(answers: Iterable[Answer], bins: Bins[Fetched], key_hashes: set[int] | None) -> None:
        def is_wanted(bucket: int, key_hash: int) -> bool:
            is_in_doubt = key_hashes is None or key_hash in key_hashes
            return is_in_doubt and key_hash % dataset.slices in numbers.get(bucket, ())

        for answer in answers:
            chunks = map(BucketSorter(dataset, spans).sorted, answer.chunks)
            rows = taken_apart(dataset, chunks, is_wanted)
            bins.sort(rows, lambda row: batch_of[slots[row.bucket], row.key_hash % dataset.slices])

    def of_shard(shard: Shard) -> Bins[Fetched]:
        bins = Bins(Fetched, sliced.most_rows // len(dataset.shards) + 1)
        if in_doubt is None:
            reader = RangeReader(planner.fetching(dataset, spans, numbers), shard)
            sort(reader.answers(), bins, None)
            return bins
        place = next(n for n, other in enumerate(dataset.shards) if other is shard)
        for seen in in_doubt[place]:
            if key_hashes := set(seen.key_hashes):
                listed = key_hashes if len(key_hashes) <= MOST_SLICED else None
                reader = RangeReader(planner.fetching(dataset, spans, numbers, listed), shard)
                sort(reader.answers_in(seen.range, seen.size), bins, key_hashes)
        return bins

    return [] if dataset.relation.is_empty else on_each(dataset.shards, of_shard)


def _by_slice(
    sliced: Sliced, shards: Sequence[Bins[Fetched]], batch: int, modulus: int
) -> RowsBySlice | None:
    """Gives one side's rows of a batch, unless too many different ones would have to be held."""
    most = LEEWAY * sliced.most_rows
    rows = chain.from_iterable(bins.rows(batch) for bins in shards)
    held: Counter[Fetched] = Counter()
    while some := list(islice(rows, most)):
        held.update(some)
        if len(held) > most:
            return None
    found: RowsBySlice = defaultdict(dict)
    for row, times in held.items():
        found[Slice(sliced.part.slots[row.bucket], row.key_hash % modulus)][row] = times
    return found


def _explains(sliced: Sliced, key_slice: Slice, sides: BothSides) -> bool:
    """Tells whether a slice's measures are equal without these of its rows.

    If so, the measures stay, and get their number of distinct keys. If not, a row has changed since
    they were counted, or differs in a way that no outline shows.
    """
    source, target = measured(sliced.pair, *(side[key_slice] for side in sides))
    counted = sliced.pairs(key_slice)
    if not counted.keys() >= {*source, *target}:
        return False
    nothing = sliced.pair.source.nothing
    for segment, (ours, theirs) in counted.items():
        our_rest = ours.plus(source.get(segment, nothing).negated())
        their_rest = theirs.plus(target.get(segment, nothing).negated())
        if our_rest.rows < 0 or not our_rest.equals(their_rest):
            return False
    for side, fetched in zip(sliced.sides, (source, target), strict=True):
        by_segment = side.setdefault(key_slice, {})
        for segment, measures in by_segment.items():
            if measures.keys is None:
                repeats = fetched.get(segment, nothing).repeats
                by_segment[segment] = measures._replace(keys=measures.rows - repeats)
    return True


def _unequal_keys(sliced: Sliced, slices: Sequence[Slice], sides: BothSides) -> list[UnequalKey]:
    found = []
    for key_slice in slices:
        for key in unequal_keys(sliced.pair, key_slice.slot, *(side[key_slice] for side in sides)):
            if key.slot in sliced.purged and not key.source.rows:
                sliced.clear(key)
            else:
                found.append(key)
    return found
