"""Looks up both sides of a check."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from rowcall.config.settings import Check, Side
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import Column, Relation
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.dataset import Dataset
from rowcall.measure.pair import Pair
from rowcall.measure.self_comparison import refuse_self_comparison

T = TypeVar("T")


@dataclass(frozen=True)
class Half:
    """A table that provably exists on this side only."""

    side: Side
    dataset: Dataset


def on_both_sides(check: Check, connections: Connections, work: Callable[[int], T]) -> tuple[T, T]:
    """Runs `work` for side 0, the source, and side 1 at the same time."""

    def on(index: int) -> T:
        with blaming(check.sides[index]):
            return work(index)

    target = connections.for_sides.submit(on, 1)
    try:
        source = on(0)
    except CountError:
        wait([target])
        raise
    return source, target.result()


@contextmanager
def look_up(check: Check, days: Sequence[date], connections: Connections) -> Iterator[Pair | Half]:
    """Finds both sides of a check. Copies of its files last until the block ends."""
    catalogs = [connections.catalog(side.connection) for side in check.sides]
    for connector in (catalog.connector for catalog in catalogs):
        if connector.down:
            raise ConnectionDownError(connector.connection.name, connector.down)
    has_files = any(side.files for side in check.sides)
    with TemporaryDirectory(prefix="rowcall-") if has_files else nullcontext("") as scratch:

        def relation(index: int) -> Relation | None:
            side, catalog = check.sides[index], catalogs[index]
            if side.files:
                from rowcall.connectors.files.reader import FileReader

                if side.has_auto_key and index:
                    # Of a CSV file, only the columns that its side names are read.
                    side = replace(side, key=_key_of_source(check, catalogs[0]))
                assert side.files
                return FileReader(catalog.connector, side, side.files, Path(scratch)).relation(days)
            return catalog.relation(side)

        yield _paired(check, on_both_sides(check, connections, relation), connections)


def _key_of_source(check: Check, catalog: Catalog) -> tuple[str, ...]:
    relation = catalog.table(check.source.table) if check.source.table else None
    return check.source.key or tuple(relation.primary_key if relation else ())


def _paired(
    check: Check, found: Sequence[Relation | None], connections: Connections
) -> Pair | Half:
    present = [(side, one) for side, one in zip(check.sides, found, strict=True) if one]
    if check.found_as and len(present) == 2 and all(side.table for side in check.sides):
        present = _without_a_twins_partner(present, connections)
    if not present:
        remedy = "exclude it if it is gone for good" if check.found_as else "check its name"
        raise CountError(f"The table {check.source.table} exists on neither side; {remedy}")
    if len(present) == 1:
        return _half(check, *present[0], connections)
    columns = _date_columns(check, present)
    both = zip(present, columns, strict=True)
    source, target = (_dataset(check, *one, column, connections) for one, column in both)
    pair = Pair.of(check, source, target)
    refuse_self_comparison(check, pair.datasets, connections)
    return pair


def _dataset(
    check: Check, side: Side, relation: Relation, dates: Column | None, connections: Connections
) -> Dataset:
    with blaming(side):
        connector = connections.catalog(side.connection).connector
        return Dataset.of(connector, relation, side, dates, check.rules.calendar)


def _half(check: Check, side: Side, relation: Relation, connections: Connections) -> Half:
    (dates,) = _date_columns(check, [(side, relation)])
    try:
        return Half(side, _dataset(check, side, relation, dates, connections))
    except CountError:
        # That the other table is missing matters more than how to read this one's dates.
        return Half(side, _dataset(check, side, relation, None, connections))


def _without_a_twins_partner(
    present: list[tuple[Side, Relation]], connections: Connections
) -> list[tuple[Side, Relation]]:
    """Drops a side whose table belongs to a namesake in another letter case.

    If one side has `Orders` and `orders`, and the other just `orders`, then `Orders` is missing.
    """

    def spellings(side: Side, relation: Relation) -> int:
        names = connections.catalog(side.connection).entries(
            side.table.schema if side.table else None
        )
        return sum(name.casefold() == relation.label.casefold() for name in names)

    exact = [(side, one) for side, one in present if side.table and side.table.name == one.label]
    return exact if len(exact) == 1 and spellings(*exact[0]) > 1 else present


def _date_columns(
    check: Check, present: Sequence[tuple[Side, Relation]]
) -> Sequence[Column | None]:
    """Chooses each side's date column. Of a shared list, it is the first that both sides have.

    A table that a pattern found may have none, and is then counted whole.
    """
    by_path = any(relation.day_column for _, relation in present)
    is_optional = bool(check.found_as) and not by_path
    candidates = []
    for side, relation in present:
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
