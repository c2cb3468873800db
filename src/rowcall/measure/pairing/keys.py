"""Gives a pair its key: the named one, the source's primary key, or one that is made up."""

from collections.abc import Sequence
from dataclasses import replace

from rowcall.connectors.relations import Kind
from rowcall.errors import CountError
from rowcall.measure.equality.choice import Fields
from rowcall.measure.pairing.values import comparing
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.keys import Key
from rowcall.measure.sides.pair import Pair, Partners


def with_key(pair: Pair, ours: Sequence[str], theirs: Sequence[str]) -> Pair:
    """Gives the pair with a key of these columns in the source, and those in the target."""
    if len(ours) != len(theirs):
        raise CountError(
            f"The key is {', '.join(ours)} in the source and {', '.join(theirs)} in the "
            "target; name the columns that hold the same values on both sides"
        )
    parts = [_with_a_type_for_empty_files(pair, both) for both in pair.named(ours, theirs)]
    pair = _keyed(pair, list(map(pair.fields, parts)))
    assert pair.source.key
    if pair.source.key.is_loose:
        pair = comparing(pair, [])
    return replace(pair, lacks_key=None)


def _with_a_type_for_empty_files(pair: Pair, partners: Partners) -> Partners:
    """Lets a target without rows have the source's type, as it most likely had before.

    Without any, the source's keys would be hashed in another way, and seem to have changed.
    """
    ours, theirs = partners
    if pair.target.relation.is_empty and theirs.kind is Kind.UNTYPED:
        return ours, replace(theirs, kind=ours.kind, type_name=ours.type_name)
    return partners


def with_primary_key(pair: Pair) -> Pair:
    """Gives the pair with the source's primary key, or with the reason why it has none."""
    if pair.has_an_aggregate:
        return replace(pair, lacks_key="one side is an aggregate")
    is_kept = pair.chain_key and all(map(pair.source.relation.find, pair.chain_key))
    names = pair.chain_key if is_kept else pair.source.relation.primary_key
    theirs = pair.check.target.key or pair.names_in_target(names)
    if not names:
        return replace(pair, lacks_key="the source has no primary key")
    has_each = (
        pair.computed_partner(column) or pair.target.relation.find(name)
        for column, name in zip(pair.columns_in_source(names), theirs, strict=False)
    )
    if not pair.check.target.key and not all(has_each):
        lacks = f"the target lacks the source's primary key, {', '.join(names)}"
        return replace(pair, lacks_key=lacks)
    return with_key(pair, names, theirs)


def with_makeshift_key(pair: Pair) -> Pair:
    """Gives a table without a key one that puts equal rows into the same slice."""
    assert pair.source.values and pair.target.values
    firm = [both for both in pair.compared if both.source.has_one_form]
    in_sql = [
        both
        for both in firm
        if all(own.can_be_written and own.key_text() for own in (both.source, both.target))
    ]
    parts = in_sql if in_sql and not pair.source.is_read_by_row else firm
    keyed = _keyed(pair, parts, is_makeshift=True)
    return keyed.each(lambda dataset: replace(dataset, counts_keys=False))


def with_strict_keys(pair: Pair) -> list[Pair]:
    """Gives two pairs that hash all of a loose key: one rounds its times, and one cuts them."""
    assert pair.source.key and pair.target.key
    parts = list(map(Fields, pair.source.key.parts, pair.target.key.parts))
    others = [Fields(both.source.otherwise(), both.target.otherwise()) for both in parts]
    return [_keyed(pair, way, is_strict=True) for way in (parts, others)]


def _keyed(pair: Pair, parts: Sequence[Fields], **traits: bool) -> Pair:
    keys = [
        Key(dataset.spelling, [both.of(side) for both in parts], **traits)
        for side, dataset in enumerate(pair.datasets)
    ]
    in_sql = all(key.can_be_hashed_in_sql for key in keys)

    def keyed(dataset: Dataset, key: Key) -> Dataset:
        primary = set(dataset.relation.primary_key)
        as_stored = {part.column.name for part in key.parts if not part.column.sql}
        is_unique = bool(primary) and primary <= as_stored
        return replace(dataset, key=replace(key, is_unique=is_unique, is_hashed_in_sql=in_sql))

    source, target = map(keyed, pair.datasets, keys)
    return replace(pair, source=source, target=target)
