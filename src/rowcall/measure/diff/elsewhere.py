"""Looks for keys under other dates, since a row that is dated differently is not lost."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.connectors.connections import blaming
from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.model.measurements import Counted
from rowcall.core.model.results import Slot
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.counting import planner
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span
from rowcall.measure.sides.keys import Key, PlainKey
from rowcall.measure.sides.pair import Pair

# The most keys that one statement should list.
KEYS_AT_ONCE = 5000
# So many keys of a day that the target lacks are looked for under its other dates.
SAMPLE = 100


class Seen(NamedTuple):
    """One side's rows of a key: how many each day has, and each spelling of the key."""

    slots: Counter[Slot]
    stored: list[Row]


def may_move(dataset: Dataset) -> bool:
    """Tells whether a row could have another date and still the same key."""
    key = dataset.key
    dates = dataset.dates
    return bool(key and dates and not key.is_makeshift and dates.column.name not in key.names)


def slots_of(dataset: Dataset, keys: Collection[PlainKey]) -> dict[PlainKey, Seen]:
    """Counts a side's rows of these keys by day, through the key's index if it has one."""
    key = dataset.key
    assert key
    by_key = defaultdict[PlainKey, Seen](lambda: Seen(Counter(), []))
    for slot, stored in _read(dataset, _dates_and_keys(dataset, among(key, keys))):
        if (plain := key.plain(stored)) in keys:
            by_key[plain].slots[slot] += 1
            if stored not in by_key[plain].stored:
                by_key[plain].stored.append(stored)
    return by_key


def with_misdated_days(pair: Pair, counted: Counted) -> Counted:
    """Remarks on the overdue days of which the target has no row, and yet the keys.

    Each search may scan the target, so this stops at the first day whose rows are not there.
    """
    if not all(map(may_move, pair.datasets)):
        return counted
    remarks = dict(counted.remarks)
    for day in sorted(counted.days, reverse=True):
        source_rows, target_rows = counted.rows_on(day)
        if target_rows or not source_rows or counted.at < pair.check.rules.load_deadline(day):
            continue
        try:
            remark = _where_the_rows_are(pair, Span.of(pair.check.rules.calendar, day, day))
        except ConnectionDownError:
            raise
        except CountError:
            break  # The engine may refuse to look beyond the days.
        if not remark:
            break
        remarks[Slot.of(day)] = remark
    return replace(counted, remarks=remarks)


def _where_the_rows_are(pair: Pair, span: Span) -> str | None:
    source = pair.source
    assert source.key and source.dates and pair.target.key
    statement = _dates_and_keys(source, planner.perhaps_within(source.dates, [span]))
    rows = _read(source, statement.limit(SAMPLE) if source.dates.is_ordered else statement)
    of_the_day = (stored for slot, stored in rows if slot.day == span.day)
    with blaming(pair.check.source):
        keys = set(map(source.key.plain, islice(of_the_day, SAMPLE)))
    if not keys or among(pair.target.key, keys) is None:
        return None
    with blaming(pair.check.target):
        theirs = slots_of(pair.target, keys)
    # A key may rightly be on several days, as in daily snapshots.
    with blaming(pair.check.source):
        ours = slots_of(source, set(theirs)) if theirs and not source.key.is_unique else {}
    moved = sum(
        not seen.slots.keys() <= (ours[key].slots.keys() if key in ours else {Slot.of(span.day)})
        for key, seen in theirs.items()
    )
    if 2 * moved <= len(keys):
        return None
    return (
        f"{moved:,} of {len(keys):,} keys that were looked for are under other dates in the "
        "target, so check the unit and the format of the dates that the load writes"
    )


def _read(dataset: Dataset, statement: sa.Select[Any]) -> Iterator[tuple[Slot, Row]]:
    assert dataset.dates
    if dataset.relation.is_empty:
        return
    for raw, *stored in dataset.stream(dataset.spelling.render(statement)):
        yield dataset.slot_of(raw), tuple(stored)


def _dates_and_keys(dataset: Dataset, where: Expression | None) -> sa.Select[Any]:
    assert dataset.key and dataset.dates
    values = [dataset.dates.selected, *dataset.key.values()]
    labelled = [value.label(dataset.alias(str(place))) for place, value in enumerate(values)]
    return dataset.select(*labelled, where=where)


def among(key: Key, keys: Collection[PlainKey]) -> Expression | None:
    """Gives a test that these keys pass, and perhaps others, by the parts that have literals."""
    tests = []
    for place, part in enumerate(key.parts):
        values = {plain_key[place] for plain_key in keys}
        spelt = [None if value is None else part.literals(value) for value in values]
        if all(spelt):
            literals = sorted(literal for some in spelt for literal in some or ())
            tests.append(f"{key.spelling.value_of(part.column)} IN ({', '.join(literals)})")
    return sa.literal_column(f"({' AND '.join(tests)})") if tests else None
