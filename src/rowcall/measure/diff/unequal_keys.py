"""Finds, among the fetched rows of one slice, the keys whose rows are not equal on both sides."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, TypeVar

from rowcall.core.model.measures import Measures
from rowcall.core.model.results import Slot
from rowcall.errors import CountError
from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.counting.tally import Values
from rowcall.measure.diff.matching import Change, Matcher, Rows
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.segments import BySegment

Name = TypeVar("Name", bound=Hashable)


class KeyRows:
    """What one side has under one key. It is measured only when asked, which a listing never is."""

    def __init__(self, pair: Pair, both_sides: tuple[Rows, Rows], side: int) -> None:
        self._pair = pair
        self._both_sides = both_sides
        self._side = side
        self.rows = list(both_sides[side])
        self.number = sum(both_sides[side].values())

    @cached_property
    def measures(self) -> BySegment:
        return measured(self._pair, *self._both_sides)[self._side]


class UnequalKey(NamedTuple):
    """A key whose rows are not equal on both sides.

    In a table without a key it stands for one row that one side has more often than the other, and
    `plain` has all of that row's values.
    """

    slot: Slot
    plain: tuple[object, ...]
    source: KeyRows
    target: KeyRows
    changes: Sequence[Change] = ()
    # Without a key: whether it is a further copy of a row that the source has once.
    is_a_copy: bool = False

    @property
    def locator(self) -> int:
        """The hash by which both databases know it."""
        return (self.source.rows or self.target.rows)[0].key_hash


def unequal_keys(pair: Pair, slot: Slot, source: Rows, target: Rows) -> Iterator[UnequalKey]:
    assert pair.source.key
    matcher = matcher_of(pair)
    if matcher and pair.source.key.is_makeshift:
        for plain, ours, theirs, is_a_copy in _strays(matcher, source, target):
            yield UnequalKey(slot, plain, *_key_rows(pair, ours, theirs), is_a_copy=is_a_copy)
        return
    doubtful = _doubtful_keys(pair, matcher, source, target)
    both_sides = [rows for _, rows in doubtful]
    all_changes = matcher.changes(both_sides) if matcher else [[] for _ in doubtful]
    for (plain, (ours, theirs)), changes in zip(doubtful, all_changes, strict=True):
        in_source, in_target = _key_rows(pair, ours, theirs)
        if changes or not _are_equal(in_source, in_target):
            yield UnequalKey(slot, plain, in_source, in_target, changes)


def _doubtful_keys(
    pair: Pair, matcher: Matcher | None, source: Rows, target: Rows
) -> list[tuple[tuple[object, ...], tuple[Rows, Rows]]]:
    """Gives the keys that their hashes and totals do not clear, each with both sides' rows."""
    assert pair.source.key and pair.target.key
    in_source = _grouped(source, pair.source.key.firm([row.key for row in source]))
    in_target = _grouped(target, pair.target.key.firm([row.key for row in target]))
    is_loose = pair.source.key.is_loose
    doubtful: list[tuple[tuple[object, ...], tuple[Rows, Rows]]] = []
    for firm in {**in_source, **in_target}:
        ours = in_source.get(firm, {})
        theirs = in_target.get(firm, {})
        if _fingerprint(ours) == _fingerprint(theirs):
            continue
        if matcher and is_loose:
            doubtful += _by_whole_key(pair, matcher, ours, theirs).items()
        else:
            doubtful.append((firm, (ours, theirs)))
    return doubtful


def _key_rows(pair: Pair, source: Rows, target: Rows) -> tuple[KeyRows, KeyRows]:
    both_sides = source, target
    return KeyRows(pair, both_sides, SOURCE), KeyRows(pair, both_sides, TARGET)


def matcher_of(pair: Pair) -> Matcher | None:
    ours = pair.source.values
    theirs = pair.target.values
    return Matcher(ours, theirs) if ours and theirs else None


def _strays(
    matcher: Matcher, source: Rows, target: Rows
) -> Iterator[tuple[tuple[object, ...], Rows, Rows, bool]]:
    """Without a key: gives each row that the other side lacks, or has less often.

    With it comes whether the target has it several times, and the source once.
    """
    in_source = _grouped(source, [row.key_hash for row in source])
    in_target = _grouped(target, [row.key_hash for row in target])
    for hashed in {**in_source, **in_target}:
        ours = Counter(in_source.get(hashed))
        theirs = Counter(in_target.get(hashed))
        if _fingerprint(ours) == _fingerprint(theirs):
            continue
        matcher.pair_off(ours, theirs, matcher.every_place)
        for row, times in ours.items():
            yield matcher.source.values_of(row.cells), {row: times}, {}, False
        for row, times in theirs.items():
            is_a_copy = target[row] == times + 1
            yield matcher.target.values_of(row.cells), {}, {row: times}, is_a_copy


def _by_whole_key(
    pair: Pair, matcher: Matcher, source: Rows, target: Rows
) -> dict[tuple[object, ...], tuple[Rows, Rows]]:
    """Groups by their whole key the rows whose keys are equal in the firm parts.

    The target may have a loose part rounded or cut, so its row goes under the key of the source's
    row that it matches.
    """
    assert pair.source.key and pair.target.key
    ours = Counter(source)
    theirs = Counter(target)
    matches = matcher.pair_off(ours, theirs, matcher.every_place)
    matches += matcher.pair_off(ours, theirs, range(matcher.source.key_parts))
    found = defaultdict[tuple[object, ...], tuple[Counter[Fetched], Counter[Fetched]]](
        lambda: (Counter(), Counter())
    )
    for row, times in source.items():
        found[pair.source.key.plain(row.key)][SOURCE][row] = times
    originals = {}
    for original, copy, times in matches:
        originals[copy.key] = pair.source.key.plain(original.key)
        found[originals[copy.key]][TARGET][copy] += times
    for row, times in theirs.items():
        key = originals.get(row.key) or pair.target.key.plain(row.key)
        found[key][TARGET][row] += times
    return dict(found)


def measured(pair: Pair, source: Rows, target: Rows) -> tuple[BySegment, BySegment]:
    return pair.segments(_by_segment(pair.source, source), _by_segment(pair.target, target))


def _by_segment(dataset: Dataset, rows: Rows) -> dict[Values, Measures]:
    if rows and not dataset.by:
        return {(): _added_up(dataset, rows)}
    by_values = _grouped(rows, [row.segment for row in rows])
    return {values: _added_up(dataset, own) for values, own in by_values.items()}


def _added_up(dataset: Dataset, rows: Rows) -> Measures:
    measures = dataset.add_up([row.inputs for row in rows], list(rows.values()))
    keys = len({row.key for row in rows})
    return measures if measures.keys == keys else measures._replace(keys=keys)


def _grouped(rows: Rows, names: Sequence[Name]) -> dict[Name, Rows]:
    """Groups rows by their names, which are in the same order."""
    found: dict[Name, dict[Fetched, int]] = defaultdict(dict)
    for name, (row, times) in zip(names, rows.items(), strict=True):
        found[name][row] = times
    return dict(found)


def _fingerprint(rows: Rows) -> object:
    """Gives what is compared of a key's rows, for a quick test that clears nearly all keys."""
    figures = [(row.segment, row.inputs[:-1], times) for row, times in rows.items()]
    return figures if len(figures) < 2 else Counter(figures)


def _are_equal(in_source: KeyRows, in_target: KeyRows) -> bool:
    """Compares one key's rows and totals. Its hashes are left out, since its values are known."""
    if in_source.number != in_target.number:
        return False
    source = in_source.measures
    target = in_target.measures
    return source.keys() == target.keys() and all(
        Measures(ours.rows, None, ours.sums).equals(Measures(theirs.rows, None, theirs.sums))
        for ours, theirs in ((source[segment], target[segment]) for segment in source)
    )


def last_change(dataset: Dataset, rows: list[Fetched]) -> datetime | None:
    """Gives the latest time that the updated_column has in these rows."""
    updated = dataset.updated
    if updated is None:
        return None
    times = []
    for raw in (row.updated for row in rows if row.updated is not None):
        try:
            when = updated.parse(raw)
        except CountError:
            return None  # It is text without a zone, and stored_in names none.
        if isinstance(when, datetime):
            times.append(when)
        elif when and when.year > 1:
            times.append(updated.calendar.start_of(when))
    return max(times, default=None)
