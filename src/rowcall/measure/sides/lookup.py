"""Looks up both sides of a check."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import NamedTuple

from rowcall.config.columns import renamed, renames_of
from rowcall.config.settings import Check, Side
from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import Column, Relation
from rowcall.core.names import is_among
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.counting.count_queries import has
from rowcall.measure.pairing import pair_of
from rowcall.measure.sides.both_sides import SOURCE, TARGET, on_both_sides
from rowcall.measure.sides.csv_headers import refuse_unconfirmed_headers
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.inheritance import Counterpart, without_separate_children
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.self_comparison import refuse_self_comparison
from rowcall.measure.sides.shards import Shard, refuse_unlike_columns


@dataclass(frozen=True)
class Half:
    """A table that provably exists on this side only."""

    side: Side
    dataset: Dataset

    def is_empty_source(self) -> bool:
        """Tells whether it is the source, and has no row on any day. Files are read only by day."""
        if self.side.role != "source" or self.side.files:
            return False
        return not has(replace(self.dataset, filters=[]), None)


class Found(NamedTuple):
    side: Side
    shards: Sequence[Shard]

    @property
    def relation(self) -> Relation:
        return self.shards[0].relation


@contextmanager
def look_up(check: Check, days: Sequence[date], connections: Connections) -> Iterator[Pair | Half]:
    """Finds both sides of a check. Copies of its files last until the block ends."""
    for connector in (connections.catalog(name).connector for name in sorted(check.connections)):
        if connector.down:
            raise ConnectionDownError(connector.connection.name, connector.down)
    with ExitStack() as cleanup:

        def find(index: int) -> Found | None:
            side = check.sides[index]
            if not side.files:
                return _in_databases(side, connections)
            from rowcall.connectors.files.reader import read_files

            connector = connections.catalog(side.connection).connector
            read = _naming_what_is_read(check, index, connections)
            return Found(side, [Shard(connector, read_files(connector, read, days, cleanup))])

        source, target = on_both_sides(check, connections, find)
        found = [
            source and _without_separate_children(source, check.target, target, connections),
            target and _without_separate_children(target, check.source, source, connections),
        ]
        yield _paired(check, found, connections)


def _in_databases(side: Side, connections: Connections) -> Found | None:
    """Gives None if no shard has the table. If only some have it, the side cannot be counted."""
    catalogs = [connections.catalog(name) for name in side.connections]
    relations = [
        catalog.relation(shard) for catalog, shard in zip(catalogs, side.shards, strict=True)
    ]
    if not any(relations):
        return None
    if not all(relations):
        shard = side.shards[relations.index(None)]
        raise CountError(f"The shard {shard.connection} has no table {shard.table}; create it")
    connectors = (catalog.connector for catalog in catalogs)
    return Found(side, list(map(Shard, connectors, filter(None, relations))))


def _without_separate_children(
    found: Found, other_side: Side, other: Found | None, connections: Connections
) -> Found:
    table = found.side.table
    if not table or not other_side.table:
        return found
    catalog = connections.catalog(other_side.connection)
    counterpart = Counterpart(catalog, other_side.table, other.relation if other else None)
    shards = [
        shard._replace(relation=without_separate_children(shard.relation, table, counterpart))
        for shard in found.shards
    ]
    return found._replace(shards=shards)


def _naming_what_is_read(check: Check, index: int, connections: Connections) -> Side:
    """Gives a side of files every name that it needs, since no other column of a CSV is read."""
    side = check.sides[index]
    if side.has_auto_key and side is not check.origin:
        side = replace(side, key=_auto_key(check, index, connections))
    if index == TARGET:
        side = replace(side, compare=renamed(side.compare, renames_of(check.columns)))
    typed = (rule.sql_on(index) for rule in check.columns)
    return replace(side, column_sql=tuple(filter(None, typed)))


def _auto_key(check: Check, index: int, connections: Connections) -> tuple[str, ...]:
    """Gives the key of the source, or of a chain's first stage, under the names of one side."""
    origin = check.origin
    key = origin.key
    if not key and origin.table:
        relation = connections.catalog(origin.connection).table(origin.table)
        key = tuple(relation.primary_key if relation else ())
    if check.hop and origin is not check.source:
        key = renamed(key, check.hop.renames)
    return renamed(key, renames_of(check.columns)) if index == TARGET else key


def _paired(check: Check, found: Sequence[Found | None], connections: Connections) -> Pair | Half:
    present = list(filter(None, found))
    if check.found_as and len(present) == 2 and all(side.table for side in check.sides):
        present = _without_a_namesakes_table(check.found_as, present, connections)
    if not present:
        remedy = "exclude it if it is gone for good" if check.found_as else "check its name"
        raise CountError(f"The table {check.source.table} exists on neither side; {remedy}")
    if len(present) == 1:
        return _half(check, present[0])
    is_later_hop = check.origin is not check.source
    has_versions_by_auto_key = any(side.latest_by and not side.versions_of for side in check.sides)
    needs_key = is_later_hop or has_versions_by_auto_key
    keys = [_auto_key(check, index, connections) if needs_key else () for index in (SOURCE, TARGET)]
    source, target = map(partial(_dataset, check), present, _date_columns(check, present), keys)
    refuse_unconfirmed_headers(check, (source.relation, target.relation), keys[SOURCE])
    pair = pair_of(check, source, target, keys[SOURCE] if is_later_hop else ())
    for side, dataset in zip(check.sides, pair.datasets, strict=True):
        with blaming(side):
            refuse_unlike_columns(dataset.shards, partial(_reads, side, dataset))
    refuse_self_comparison(check, pair.datasets, connections)
    return pair


def _reads(side: Side, dataset: Dataset, column: str) -> bool:
    names = [*side.named_columns, *side.deleted_column]
    names += [field.column.name for field in dataset.fields]
    if dataset.dates:
        names.append(dataset.dates.column.name)
    return is_among(column, names) or side.compares(column)


def _dataset(check: Check, found: Found, dates: Column | None, key: Sequence[str] = ()) -> Dataset:
    with blaming(found.side):
        name = dates.name if dates else None
        dataset = Dataset.of(found.shards, found.side, name, check.rules.calendar, key)
    return replace(dataset, title=f"{check.name}, {found.side.role}")


def _half(check: Check, found: Found) -> Half:
    """Describes the one table that exists, without its dates or versions if those cannot be read.

    The missing table is what must be reported, so such an error must not take its place.
    """
    (dates,) = _date_columns(check, [found])
    try:
        return Half(found.side, _dataset(check, found, dates))
    except CountError:
        plain = found._replace(side=replace(found.side, latest_by=()))
        return Half(found.side, _dataset(check, plain, None))


def _without_a_namesakes_table(
    name: str, present: list[Found], connections: Connections
) -> list[Found]:
    """Drops a side whose table is really the partner of a table with a name spelt almost alike.

    If one side has `Orders` and `orders`, and the other just `orders`, then `Orders` is missing.
    """
    for own, other in (present, present[::-1]):
        ours = own.side.table
        theirs = other.side.table
        label = other.relation.label
        if ours and theirs and theirs.name != label:
            prefix, _, suffix = theirs.name.partition(name)
            spelt = ours.name.replace(name, label[len(prefix) : len(label) - len(suffix)], 1)
            with blaming(own.side):
                closest = connections.catalog(own.side.connection).names(ours.schema).pick(spelt)
            if closest not in (None, own.relation.label):
                return [own]
    return present


def _date_columns(check: Check, present: Sequence[Found]) -> Sequence[Column | None]:
    """Chooses each side's date column. Of a shared list, it is the first that both sides have.

    A table that a pattern found may have none, and is then counted whole.
    """
    by_path = any(table.relation.day_column for table in present)
    is_optional = bool(check.found_as) and not by_path
    candidates = []
    for table in present:
        side = table.side
        relation = table.relation
        with blaming(side):
            found = {name: column for name in side.date_column if (column := relation.find(name))}
            if relation.day_column:
                found = {relation.day_column.name: relation.day_column}
            if side.date_column and not found and not is_optional:
                wanted = " or ".join(side.date_column)
                raise CountError(f"{relation.label} has no column {wanted}; {relation.column_list}")
        candidates.append(found)
    if by_path or check.source.date_column != check.target.date_column:
        chosen = [next(iter(found.values()), None) for found in candidates]
    else:
        shared = [name for name in candidates[0] if name in candidates[-1]]
        chosen = [found[shared[0]] if shared else None for found in candidates]
    if all(chosen):
        return chosen
    if any(candidates) and not is_optional:
        raise CountError(
            f"None of {', '.join(check.source.date_column)} exists on both sides; "
            "give source and target a date_column each"
        )
    return [None] * len(present)
