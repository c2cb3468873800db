"""Finds out whether the loader copies the columns that the check does not compare as they are.

It may mask one, and a repair must not put the true value beside the masked ones.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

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

KEYS_OF_A_SIDE = 1000
# A key may repeat, and the test for a list of keys may let others pass.
MOST_ROWS = 10_000
# A sampled row has for each column the forms of its value.
Forms = Sequence[Sequence[Value]]
Sample = Mapping[PlainKey, Sequence[Forms]]
# A row of the target, and the source's rows that the check cannot tell from it.
Copy = tuple[Forms, Sequence[Forms]]


def not_shown_to_be_copied(copy: PlainCopy, names: Collection[str]) -> list[str]:
    """Names those of these columns that differ in a sampled row, or that have a value in none.

    Rows that the check finds wrong are passed over, since they say nothing of the loader.
    """
    pair = copy.pair
    comparable = [name for name in names if copy.conversions[name].fields.are_comparable]
    if not comparable or pair.has_an_empty_side:
        return sorted(names)
    columns = [copy.conversions[name].fields for name in comparable]
    copies = list(_right_copies(pair, columns))
    copied = {
        name for place, name in enumerate(comparable) if _is_copied(columns[place], place, copies)
    }
    return sorted(set(names) - copied)


def _is_copied(fields: Fields, place: int, copies: Sequence[Copy]) -> bool:
    # A mask leaves NULL as it is, so that alone shows nothing.
    has_a_value = any(row[place][0] is not None for row, _ in copies)
    return has_a_value and all(
        any(fields.source.are_equal(original[place], row[place]) for original in originals)
        for row, originals in copies
    )


def _right_copies(pair: Pair, columns: Sequence[Fields]) -> Iterator[Copy]:
    """Samples the target's rows that are right by the check. Each starts with these columns."""
    sides = SOURCE, TARGET
    keys = {key for side in sides for key, _ in _read(pair, side, [], None, KEYS_OF_A_SIDE)}
    source, target = (_sample(pair, side, [*columns, *pair.compared], keys) for side in sides)
    compared = list(enumerate(pair.source.compared, len(columns)))
    for key in source.keys() & target.keys():
        for row in target[key]:
            originals = [
                original
                for original in source[key]
                if all(field.are_equal(original[place], row[place]) for place, field in compared)
            ]
            if originals:
                yield row, originals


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
