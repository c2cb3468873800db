"""Fetches the whole rows of the keys that the search finds to differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rowcall.actions.explain import row_by_row
from rowcall.connectors.connections import blaming
from rowcall.core.model.results import Slot
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.diff.elsewhere import KEYS_AT_ONCE
from rowcall.measure.diff.fetching import fetch_keys
from rowcall.measure.diff.matching import Rows
from rowcall.measure.diff.search import search
from rowcall.measure.diff.slices import Slice, Sliced, groups
from rowcall.measure.diff.unequal_keys import unequal_keys
from rowcall.measure.pairing.values import comparing
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair
from rowcall.repair.refusals import NotWholeError
from rowcall.repair.scope import Scope

TOO_MANY_ALIKE = "too many rows have the same key; set key to the columns that identify a row"


class Difference(NamedTuple):
    """All that both sides have of one key on one day. Without a key: of the rows with one hash."""

    slot: Slot
    locator: int
    # None in a table without a key.
    key: tuple[object, ...] | None
    source: Rows
    target: Rows


def by_rows(pair: Pair) -> Pair:
    """Gives the pair that `explain` compares. Raises if that cannot tell rows apart."""
    pair = row_by_row(pair)
    if not pair.source.key:
        lacks = f"{pair.lacks_key}, so " if pair.lacks_key else ""
        remedy = "set key or compare on the check"
        raise NotWholeError(pair.check.name, f"{lacks}the rows that differ are unknown; {remedy}")
    return pair if pair.source.values else comparing(pair, [])


def differences(scope: Scope, pair: Pair, loaded: Pair) -> Iterator[list[Difference]]:
    """Searches `pair`, and gives in batches what differs, with the rows that `loaded` fetches."""
    for sliced in counted_in_slices(scope.reading, pair, scope.part(pair)):
        # Nearly every fetched row may differ here, and each of those takes more memory.
        sliced.most_rows = sliced.most_rows // 2 + 1
        keys = _located(scope, sliced)
        whole = replace(sliced, pair=loaded)
        size = max(1, min(KEYS_AT_ONCE, whole.most_rows // 2))
        for start in range(0, len(keys), size):
            for some, source, target in rows_of(whole, keys[start : start + size]):
                yield [
                    difference
                    for key in some
                    for difference in _compared(loaded, key, source[key], target[key])
                ]


def counted_in_slices(reading: Reading, pair: Pair, part: Part) -> Iterator[Sliced]:
    counted = reading.count(pair.each(Dataset.bare), part)
    for slots, slices in groups(counted, {slot: counted.most_rows(slot) for slot in counted.slots}):
        yield Sliced.count(reading, pair, part.only(slots), slices)


def _located(scope: Scope, sliced: Sliced) -> list[Slice]:
    unequal = len(sliced.unequal())
    done = 0
    found: set[Slice] = set()
    for slices, keys in search(sliced):
        if keys is None:
            raise NotWholeError(scope.check.name, TOO_MANY_ALIKE)
        found.update(Slice(key.slot, key.locator) for key in keys)
        done += len(slices)
        scope.on_progress(done, unequal)
    return sorted(found, key=lambda key: (str(key.slot), key.number))


def rows_of(
    sliced: Sliced, keys: Sequence[Slice]
) -> Iterator[tuple[Sequence[Slice], dict[Slice, Rows], dict[Slice, Rows]]]:
    """Gives both sides' rows of these keys, in as many parts as memory demands.

    The source is read after the target, so that a row which has just been copied never looks extra
    or wrong.
    """
    check = sliced.pair.check
    with blaming(check.target):
        target = fetch_keys(sliced, sliced.pair.target, keys)
    with blaming(check.source):
        source = None if target is None else fetch_keys(sliced, sliced.pair.source, keys)
    if source is not None and target is not None:
        nothing: dict[Slice, Rows] = {key: {} for key in keys}
        yield keys, nothing | source, nothing | target
    elif len(keys) == 1:
        raise NotWholeError(check.name, TOO_MANY_ALIKE)
    else:
        half = len(keys) // 2
        yield from rows_of(sliced, keys[:half])
        yield from rows_of(sliced, keys[half:])


def _compared(pair: Pair, hashed: Slice, source: Rows, target: Rows) -> Iterator[Difference]:
    assert pair.source.key
    for key in unequal_keys(pair, hashed.slot, source, target):
        if pair.source.key.is_makeshift:
            yield Difference(*hashed, None, source, target)
            return
        ours = {row: source[row] for row in key.source.rows}
        theirs = {row: target[row] for row in key.target.rows}
        yield Difference(*hashed, key.plain, ours, theirs)
