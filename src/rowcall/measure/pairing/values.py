"""Gives a pair the columns whose values are compared."""

from collections.abc import Sequence
from dataclasses import replace

from rowcall.config.settings import Check
from rowcall.connectors.connections import blaming
from rowcall.connectors.relations import Column
from rowcall.core.names import is_among
from rowcall.errors import CountError
from rowcall.measure.equality.choice import Fields
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.measures import RowChecksum
from rowcall.measure.sides.pair import Pair, Partners


def comparing(pair: Pair, partners: Sequence[Partners]) -> Pair:
    """Gives a pair that compares the values of these columns, beside its key."""
    return _comparing(pair, list(map(pair.fields, partners)))


def _comparing(pair: Pair, compared: Sequence[Fields]) -> Pair:
    keys = [dataset.key.parts if dataset.key else () for dataset in pair.datasets]
    key = list(map(Fields, *keys))
    by_columns = {(both.source.column, both.target.column): both for both in compared}
    for part in key:
        by_columns.pop((part.source.column, part.target.column), None)
    every = [*key, *by_columns.values()]
    in_sql = all(
        dataset.spelling.can_hash and dataset.spelling.enforces_types for dataset in pair.datasets
    )
    texts = [
        (both.source.text(), both.target.text())
        if in_sql and both.source.can_be_written and both.target.can_be_written
        else (None, None)
        for both in every
    ]

    def with_values(side: int) -> Dataset:
        dataset = pair.datasets[side]
        fields = [both.of(side) for both in every]
        own = [both[side] if all(both) else None for both in texts]
        return replace(dataset, values=RowChecksum(dataset.spelling, fields, len(key), own))

    return replace(pair, source=with_values(SOURCE), target=with_values(TARGET))


def with_compared_columns(pair: Pair) -> Pair:
    """Gives the pair what its check compares, and notes the columns that cannot be."""
    wanted = _to_compare(pair)
    paired = [pair.fields((ours, theirs)) for ours, theirs in wanted if theirs]
    compared = [both for both in paired if both.are_comparable]
    if pair.has_an_empty_side:
        return _noting_compared(_comparing(pair, compared), [ours for ours, _ in wanted])
    if not wanted:
        raise CountError("ignore_columns leaves no column to compare")
    missing = [ours.name for ours, theirs in wanted if not theirs]
    unlike = {both.source.column.name: both.types for both in paired if not both.are_comparable}
    pair = replace(pair, missing_columns=missing, incomparable_columns=unlike)
    if not compared and not pair.source.key:
        return pair
    return _noting_compared(_comparing(pair, compared), [both.source.column for both in compared])


def _noting_compared(pair: Pair, columns: Sequence[Column]) -> Pair:
    """Notes that of the source's columns, only these and the key's are compared."""
    # Files without rows do not say which columns they would have.
    if pair.source.relation.is_empty:
        return pair
    compared = {column.name for column in columns}
    compared.update(ours.name for ours, _ in _key_columns(pair))
    names = [column.name for column in pair.own_columns]
    left_out = tuple(name for name in names if name not in compared)
    return replace(pair, columns_left_out=left_out, columns_compared=len(names) - len(left_out))


def _to_compare(pair: Pair) -> list[tuple[Column, Column | None]]:
    """Finds each compared column's partner: by position, by name, or by another setting."""
    ours, theirs = pair.check.sides
    if ours.compares_all:
        columns = [pair.as_ruled(c) for c in pair.own_columns if ours.compares(c.name)]
    else:
        columns = pair.columns_in_source(ours.compare)
    if theirs.compare not in ((), ours.compare):
        return list(pair.named(ours.compare, theirs.compare))
    of_key = {column.name: partner for column, partner in _key_columns(pair)}
    known = {column.name: partner for column, partner in _measured_columns(pair)}
    with blaming(theirs):
        found = [
            (c, of_key.get(c.name) or pair.partner_of(c) or known.get(c.name)) for c in columns
        ]
    if not ours.compares_all:
        return found
    # With `compare: all`, the source's delete mark is not a missing column, since a target that
    # really deletes its rows needs none.
    return [
        (column, partner)
        for column, partner in found
        if (theirs.compares(partner.name) if partner else not _is_a_mark(column, pair.check))
    ]


def _key_columns(pair: Pair) -> list[Partners]:
    parts = pair.source.key.parts if pair.source.key else ()
    return [(part.column, part.other) for part in parts]


def _measured_columns(pair: Pair) -> list[Partners]:
    ours = pair.source.dates
    theirs = pair.target.dates
    is_dated_by_path = any(dataset.relation.day_column for dataset in pair.datasets)
    dates = [(ours.column, theirs.column)] if ours and theirs and not is_dated_by_path else []
    return [*dates, *pair.segment_and_sum_columns]


def _is_a_mark(column: Column, check: Check) -> bool:
    return is_among(column.name, check.source.deleted_column)
