"""Reads the answer of a statement that gives single rows, and hashes what SQL could not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

from rowcall.connectors.engines.base.sessions import Row
from rowcall.measure.counting import planner
from rowcall.measure.counting.buckets import Bucketed
from rowcall.measure.counting.tally import Tally, Values, segment_of
from rowcall.measure.sides.dataset import Dataset

# The inputs of so many rows are added up at once, since each slice's sum has a cost of its own.
ROWS_ADDED_AT_ONCE = 100_000

Column = Sequence[Any]
# The rows that are added up together: their bucket, their segment's values, and their slice.
Group = tuple[int, Values, int]


class Fetched(NamedTuple):
    """One row as its side has it. The last inputs are the hashes of the row and of its key."""

    bucket: int
    segment: Values
    key: Row
    updated: object
    inputs: Row
    cells: Row

    @property
    def key_hash(self) -> int:
        return int(self.inputs[-1])

    @property
    def row_hash(self) -> int:
        """Only a dataset with a key and compared values has it."""
        return int(self.inputs[-2])


class _Batch(NamedTuple):
    """Some rows as columns, under the names that `Fetched` has for their parts."""

    buckets: Sequence[int]
    segments: Sequence[Values]
    keys: Sequence[Row]
    updated: Column
    inputs: list[Column]
    cells: list[Column]


def taken_apart(
    dataset: Dataset,
    chunks: Iterable[Bucketed],
    is_wanted: Callable[[int, int], bool],
) -> Iterator[Fetched]:
    """Takes apart the rows of the planner's `fetching`, which come with their buckets.

    `is_wanted` is asked with each row's bucket and the hash of its key.
    """
    fields = planner.cells_of(dataset, all_cells=True)
    for batch in _batches(dataset, chunks, is_wanted):
        held = [field.held(batch.cells[place]) for place, field in enumerate(fields)]
        inputs = _as_rows(batch.inputs, len(batch.buckets))
        cells = _as_rows(held, len(batch.buckets))
        yield from map(
            Fetched, batch.buckets, batch.segments, batch.keys, batch.updated, inputs, cells
        )


def measure(dataset: Dataset, chunks: Iterable[Bucketed], tally: Tally) -> None:
    """Measures single rows. Where distinct keys are counted, they come in the order of those."""
    inputs = defaultdict[Group, list[Row]](list)
    distinct = _DistinctKeys()
    waiting = 0

    def add_up() -> None:
        for group, own in inputs.items():
            measures = dataset.add_up(own, [1] * len(own))
            if dataset.counts_keys:
                measures = measures._replace(keys=distinct.by_group.pop(group, 0))
            bucket, segment, its_slice = group
            tally.add(bucket, (*segment, (its_slice,)) if dataset.slices else segment, measures)
        inputs.clear()

    for batch in _batches(dataset, chunks, None):
        groups = _groups(dataset, batch)
        for group, own in zip(groups, _as_rows(batch.inputs, len(groups)), strict=True):
            inputs[group].append(own)
        if dataset.counts_keys:
            distinct.add(batch.keys, groups)
        waiting += len(groups)
        if waiting >= ROWS_ADDED_AT_ONCE:
            add_up()
            waiting = 0
    add_up()


class _DistinctKeys:
    """Counts each group's distinct keys, among rows that come in the order of their keys."""

    def __init__(self) -> None:
        self.by_group = Counter[Group]()
        self._key: Row | None = None
        self._groups_of_key = set[Group]()

    def add(self, keys: Sequence[Row], groups: Sequence[Group]) -> None:
        for key, group in zip(keys, groups, strict=True):
            if key != self._key:
                self._key = key
                self._groups_of_key.clear()
            if group not in self._groups_of_key:
                self._groups_of_key.add(group)
                self.by_group[group] += 1


def _groups(dataset: Dataset, batch: _Batch) -> list[Group]:
    slices = [0] * len(batch.buckets)
    if number := dataset.slices:
        slices = [int(key_hash) % number for key_hash in batch.inputs[-1]]
    return list(zip(batch.buckets, batch.segments, slices, strict=True))


def _batches(
    dataset: Dataset, chunks: Iterable[Bucketed], is_wanted: Callable[[int, int], bool] | None
) -> Iterator[_Batch]:
    """Turns each chunk into columns, and adds the hashes that SQL could not give."""
    key = dataset.key
    values = dataset.values
    key_start = 1 + len(dataset.by)
    key_end = key_start + (len(key.values()) if key else 0)
    cells_start = key_end + (1 if dataset.updated else 0)
    cells_end = cells_start + len(planner.cells_of(dataset, all_cells=bool(is_wanted)))
    row_hash_at = len(dataset.sums)

    for buckets, rows in chunks:
        if not rows:
            continue
        columns: list[Column] = list(zip(*rows, strict=True))
        keys = _as_rows(columns[key_start:key_end], len(rows))
        if key and key.may_be_nested:
            keys = list(map(key.hashable, keys))
        if key and not key.is_hashed_in_sql:
            columns.append(key.hashes(keys))
        batch = _Batch(
            buckets,
            [segment_of(dataset, row) for row in rows] if dataset.by else [()] * len(rows),
            [()] * len(rows) if key and key.is_makeshift else keys,
            columns[key_end] if dataset.updated else [None] * len(rows),
            columns[cells_end:],
            columns[cells_start:cells_end],
        )
        if is_wanted:
            batch = _only_wanted(batch, is_wanted)
        if values and values.hashed_by_python:
            cells = [batch.cells[i] for i in values.hashed_by_python] if is_wanted else batch.cells
            batch.inputs[row_hash_at] = values.hashes(batch.inputs[row_hash_at], cells)
        if batch.buckets:
            yield batch


def _only_wanted(batch: _Batch, is_wanted: Callable[[int, int], bool]) -> _Batch:
    are_wanted = list(map(is_wanted, batch.buckets, map(int, batch.inputs[-1])))
    if all(are_wanted):
        return batch

    def kept(column: Column) -> Column:
        return list(compress(column, are_wanted))

    return _Batch(
        kept(batch.buckets),
        kept(batch.segments),
        kept(batch.keys),
        kept(batch.updated),
        list(map(kept, batch.inputs)),
        list(map(kept, batch.cells)),
    )


def _as_rows(columns: Sequence[Column], number: int) -> Sequence[Row]:
    return list(zip(*columns, strict=True)) if columns else [()] * number
