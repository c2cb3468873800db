"""Finds the columns that the loader changes, such as by a mask, although the check does not say."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rowcall.connectors.connections import blaming
from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.measure.diff.elsewhere import among
from rowcall.measure.equality.choice import Fields
from rowcall.measure.equality.field import Value
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.keys import PlainKey
from rowcall.measure.sides.pair import Pair
from rowcall.repair.plain_copy import PlainCopy

KEYS_OF_A_SIDE = 100
# A key may repeat, and the test for a list of keys may let others pass.
MOST_ROWS = 2000
# The rows of each key. A row has for each column the forms of its value.
Sample = Mapping[PlainKey, Sequence[Sequence[Sequence[Value]]]]


def changed_by_the_loader(copy: PlainCopy) -> list[str]:
    """Names the uncompared columns that differ in most of a sample of rows that both sides have.

    A few rows prove nothing, since their updates may be under way.
    """
    pair = copy.pair
    every = (copy.conversions[name].fields for name in copy.uncompared)
    columns = [fields for fields in every if fields.are_comparable]
    if not columns or pair.has_an_empty_side:
        return []
    sides = SOURCE, TARGET
    keys = {key for side in sides for key, _ in _read(pair, side, [], None, KEYS_OF_A_SIDE)}
    source, target = (_sample(pair, side, columns, keys) for side in sides)
    return [
        fields.target.column.name
        for place, fields in enumerate(columns)
        if _mostly_differs(fields, place, source, target)
    ]


def _mostly_differs(fields: Fields, place: int, source: Sample, target: Sample) -> bool:
    are_equal = []
    for key in source.keys() & target.keys():
        ours = [row[place] for row in source[key]]
        theirs = [row[place] for row in target[key]]
        # A mask leaves NULL as it is.
        if any(forms[0] is not None for forms in ours):
            are_equal.append(any(fields.source.are_equal(a, b) for a in ours for b in theirs))
    return 2 * sum(are_equal) < len(are_equal)


def _sample(pair: Pair, side: int, columns: Sequence[Fields], keys: set[PlainKey]) -> Sample:
    key = pair.datasets[side].key
    assert key
    fields = [both.of(side) for both in columns]
    selected = [field.selected() for field in fields]
    found = defaultdict(list)
    for plain, cells in _read(pair, side, selected, among(key, keys) if keys else None, MOST_ROWS):
        found[plain].append([field.values(cell) for field, cell in zip(fields, cells, strict=True)])
    return found


def _read(
    pair: Pair, side: int, values: Sequence[Expression], where: Expression | None, rows: int
) -> Iterator[tuple[PlainKey, Row]]:
    dataset = pair.datasets[side]
    key = dataset.key
    assert key
    selected = [*(part.selected() for part in key.parts), *values]
    labelled = [value.label(dataset.alias(str(place))) for place, value in enumerate(selected)]
    statement = dataset.select(*labelled, where=where).limit(rows)
    with blaming(pair.check.sides[side]):
        for row in dataset.stream(dataset.spelling.render(statement)):
            yield key.plain(row[: len(key.parts)]), row[len(key.parts) :]
