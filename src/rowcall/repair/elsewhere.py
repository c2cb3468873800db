"""Finds all rows of the keys that one side lacks: also on other days, or hidden by a filter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rowcall.core.model.results import TOTAL
from rowcall.measure.counting.reading import Part
from rowcall.measure.diff.elsewhere import among, may_move
from rowcall.measure.diff.matching import Rows
from rowcall.measure.diff.slices import Slice, Sliced
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.keys import PlainKey
from rowcall.measure.sides.pair import Pair
from rowcall.repair.differing import Difference, rows_of
from rowcall.repair.scope import Scope


class Everywhere(NamedTuple):
    """Each side's rows of one key, in the whole table."""

    source: Rows
    target: Rows


def with_all_rows(
    scope: Scope, pair: Pair, batch: Sequence[Difference]
) -> Iterator[tuple[Difference, Everywhere]]:
    may_be_elsewhere = any(may_move(dataset) or dataset.filters for dataset in pair.datasets)
    one_sided: dict[Slice, list[Difference]] = {}
    for difference in batch:
        is_on_both_sides = difference.source and difference.target
        if may_be_elsewhere and difference.key is not None and not is_on_both_sides:
            one_sided.setdefault(Slice(TOTAL, difference.locator), []).append(difference)
        else:
            yield difference, Everywhere(difference.source, difference.target)
    if not one_sided:
        return
    keys = {_key(pair, difference) for same_hash in one_sided.values() for difference in same_hash}
    unbounded = pair.each(lambda dataset: _anywhere(dataset, keys))
    sliced = Sliced(scope.reading, unbounded, Part((), {0: TOTAL}), scope.now, ({}, {}))
    for some, source, target in rows_of(sliced, list(one_sided)):
        for hashed in some:
            for difference in one_sided[hashed]:
                key = _key(pair, difference)
                ours = _of_key(pair.source, source[hashed], key)
                yield difference, Everywhere(ours, _of_key(pair.target, target[hashed], key))


def _key(pair: Pair, difference: Difference) -> PlainKey:
    key = pair.source.key if difference.source else pair.target.key
    assert key
    return key.plain(next(iter(difference.source or difference.target)).key)


def _anywhere(dataset: Dataset, keys: set[PlainKey]) -> Dataset:
    assert dataset.key
    dates = dataset.dates
    guard = dataset.spelling.partition_filter(dates.column) if dates else None
    tests = [test for test in (among(dataset.key, keys), guard) if test is not None]
    return replace(dataset, dates=None, filters=tests, not_deleted=())


def _of_key(dataset: Dataset, rows: Rows, key: PlainKey) -> Rows:
    assert dataset.key
    return {row: times for row, times in rows.items() if dataset.key.plain(row.key) == key}
