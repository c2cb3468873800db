"""Sets the two datasets of a check side by side, and chooses what is measured of both."""

from collections.abc import Sequence
from dataclasses import replace

from rowcall.config.settings import Check
from rowcall.connectors.connections import blaming
from rowcall.connectors.relations import FLOATS
from rowcall.measure.equality.numbers import scale_against_floats, without_currency
from rowcall.measure.pairing.keys import with_key, with_primary_key
from rowcall.measure.pairing.values import with_compared_columns
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.column_rules import ruled_columns
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.measures import Sum
from rowcall.measure.sides.pair import Pair, Partners


def pair_of(check: Check, source: Dataset, target: Dataset, chain_key: Sequence[str] = ()) -> Pair:
    """Makes a pair whose datasets have the check's segments, sums, key and compared values."""
    ruled = ruled_columns(check, source, target)
    pair = Pair(check, source, target, ruled=ruled, chain_key=chain_key)
    for rule in ruled.values():
        # A `within` that does not fit is an error, also on a column that nothing else reads.
        if rule.within and (partner := pair.partner_of(rule.source)):
            pair.fields((rule.source, partner))
    by = list(map(pair.fields, pair.named(check.source.by, check.target.by)))
    sums = pair.named(check.source.sums, check.target.sums)

    def measured(side: int) -> Dataset:
        with blaming(check.sides[side]):
            totals = [_sum(pair, partners, side) for partners in sums]
        return replace(pair.datasets[side], by=[both.of(side) for both in by], sums=totals)

    pair = replace(pair, source=measured(SOURCE), target=measured(TARGET))
    if key := check.source.key:
        pair = with_key(pair, key, check.target.key or pair.names_in_target(key))
    elif check.source.has_auto_key:
        pair = with_primary_key(pair)
    return with_compared_columns(pair) if check.source.compares_values else pair


def _sum(pair: Pair, partners: Partners, side: int) -> Sum:
    """A tolerance holds for each row of the target, or of the one side that is an aggregate."""
    numbers = [
        without_currency(dataset.spelling, column)
        for dataset, column in zip(pair.datasets, partners, strict=True)
    ]
    column = numbers[side]
    scale = scale_against_floats(*numbers) if column.kind in FLOATS else None
    rule = pair.ruled.get(partners[0].name)
    within = rule.within if rule else None
    is_source_the_aggregate = pair.source.weight and not pair.target.weight
    is_by_source = is_source_the_aggregate or (within and within.is_a_share)
    tolerant_side = SOURCE if is_by_source else TARGET
    return Sum(column, scale, within if side == tolerant_side else None)
