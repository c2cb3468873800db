"""Finds out whether the loader copies the columns that the check does not compare as they are.

It may mask one, and a repair must not put the true value beside the masked ones.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date

from rowcall.core.days import DAY, days_between
from rowcall.measure.counting.reading import Part
from rowcall.measure.diff.search import search
from rowcall.measure.diff.unequal_keys import UnequalKey
from rowcall.measure.pairing.values import comparing
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair
from rowcall.repair.differing import counted_in_slices
from rowcall.repair.plain_copy import PlainCopy
from rowcall.repair.scope import Scope


def not_shown_to_be_copied(scope: Scope, copy: PlainCopy, names: Collection[str]) -> set[str]:
    """Compares these columns too. Names those that differ, or all if no row is on both sides.

    It stops at the first that differ, so there may be more.
    """
    columns = {name: copy.conversions[name].fields for name in names}
    incomparable = {name for name, fields in columns.items() if not fields.are_comparable}
    if incomparable or not names:
        return incomparable
    every = [*copy.pair.compared, *columns.values()]
    partners = [(fields.source.column, fields.target.column) for fields in every]
    pair = comparing(copy.pair.each(_with_a_real_key), partners)
    part = Part.of(pair, _days_around(scope), undated=not scope.days)
    equal_rows = 0
    for sliced in counted_in_slices(scope.reading, pair, part):
        equal_rows += sum(sliced.counted.sides(slot).source.rows for slot in sliced.counted.slots)
        for _, keys in search(sliced):
            if keys is None:
                return set(names)
            if differing := _differing_alone(pair, keys, names):
                return differing
            equal_rows -= sum(key.source.number for key in keys)
    return set() if equal_rows > 0 else set(names)


def _with_a_real_key(dataset: Dataset) -> Dataset:
    """Lets the compared values of a table without a key say which row is a copy of which."""
    assert dataset.key
    return replace(dataset, key=replace(dataset.key, is_makeshift=False))


def _days_around(scope: Scope) -> list[date]:
    """Gives the days within the lookback of the repaired ones, which the target may wholly lack."""
    rules = scope.check.rules
    last_closed = rules.calendar.last_closed(scope.now)
    days = scope.days or [last_closed]
    reach = rules.lookback * DAY
    last = max(days[-1], min(days[-1] + reach, last_closed))
    return days_between(days[0] - reach, last)


def _differing_alone(pair: Pair, keys: Iterable[UnequalKey], names: Collection[str]) -> set[str]:
    """Passes over the rows that the check finds wrong, since they say nothing of the loader."""
    fields = pair.target.compared
    found: set[str] = set()
    for change in (change for key in keys for change in key.changes):
        differing = {fields[cell.place].column.name for cell in change.cells}
        if differing.issubset(names):
            found |= differing
    return found
