"""Looks up both sides of a check, and sets them side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, date, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from rowcall.config.settings import Check, Side
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import Column, Kind, Relation
from rowcall.core.measures import Measures
from rowcall.core.results import Segment
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.count_queries import Values
from rowcall.measure.dataset import Dataset
from rowcall.measure.key_encoding import KeyEncoding, encoding_of
from rowcall.measure.keys import Key, KeyPart
from rowcall.measure.planner import SPANS_PER_INDEXED_STATEMENT
from rowcall.measure.self_comparison import refuse_self_comparison

T = TypeVar("T")
DAYS_PER_SCAN = 366
BOOLEANS = {
    **dict.fromkeys(("1", "t", "true"), "true"),
    **dict.fromkeys(("0", "f", "false"), "false"),
}


@dataclass(frozen=True)
class Pair:
    check: Check
    source: Dataset
    target: Dataset
    # Why it has no key, although the file asks for the primary key.
    lacks_key: str | None = None

    @property
    def days_at_once(self) -> int:
        """Few where an index makes each day cheap or segments make each large, else few scans."""
        dates = [dataset.dates for dataset in self.datasets]
        is_indexed = all(one and one.is_ordered and one.column.indexed for one in dates)
        return SPANS_PER_INDEXED_STATEMENT if is_indexed or self.source.by else DAYS_PER_SCAN

    def each(self, change: Callable[[Dataset], Dataset]) -> "Pair":
        return replace(self, source=change(self.source), target=change(self.target))

    def with_key(self, ours: Sequence[str], theirs: Sequence[str]) -> "Pair":
        """Gives it with a key of these columns in the source, and of those in the target."""
        columns = []
        for side, dataset, names in zip(
            self.check.sides, self.datasets, (ours, theirs), strict=True
        ):
            with blaming(side):
                columns.append([dataset.relation.column(name) for name in names])
        if len(ours) != len(theirs):
            raise CountError(
                f"The key is {', '.join(ours)} in the source and {', '.join(theirs)} in the "
                "target; name the columns that hold the same values on both sides"
            )
        dates, sides = [one.dates for one in self.datasets], self.check.sides
        pairs = list(zip(*columns, strict=True))
        encodings = [encoding_of(a, b, dates) for a, b in pairs]
        in_sql = encodings == [KeyEncoding.INTEGER] or (
            all(one.can_be_hashed for one in encodings)
            and all(one.spelling.can_hash for one in self.datasets)
        )

        def keyed(index: int) -> Dataset:
            dataset = self.datasets[index]
            parts = [
                KeyPart(both[index], encoding, _zones(both, sides)[index])
                for both, encoding in zip(pairs, encodings, strict=True)
            ]
            primary = set(dataset.relation.primary_key)
            is_unique = bool(primary) and primary <= {column.name for column in columns[index]}
            key = Key(dataset.spelling, parts, dataset.dates, is_unique, in_sql)
            return replace(dataset, key=key)

        return replace(self, source=keyed(0), target=keyed(1), lacks_key=None)

    def with_primary_key(self) -> "Pair":
        """Gives it with the source's primary key, or else with the reason why it cannot have it."""
        names = self.source.relation.primary_key
        theirs = self.check.target.key or names
        if not names:
            return replace(self, lacks_key="the source has no primary key")
        if not self.check.target.key and not all(map(self.target.relation.find, names)):
            lacks = f"the target lacks the source's primary key, {', '.join(names)}"
            return replace(self, lacks_key=lacks)
        return self.with_key(names, theirs)

    @property
    def datasets(self) -> tuple[Dataset, Dataset]:
        return self.source, self.target

    @property
    def unreadable_days(self) -> dict[date, str]:
        return {
            day: f"In the {side.role}: {why}"
            for side, dataset in zip(self.check.sides, self.datasets, strict=True)
            for day, why in dataset.relation.unreadable_days.items()
        }

    def segments(self, cell: Mapping[Values, Measures]) -> dict[Segment, Measures]:
        named: dict[Segment, Measures] = {}
        for values, measures in cell.items():
            segment = self.segment(values)
            named[segment] = named[segment].plus(measures) if segment in named else measures
        return named

    def segment(self, values: Values) -> Segment:
        """Names a segment by the source's columns. A boolean on one side is read as one on both."""
        return tuple(
            (a.name, BOOLEANS.get(v.lower(), v) if v and Kind.BOOLEAN in (a.kind, b.kind) else v)
            for a, b, v in zip(self.source.by, self.target.by, values, strict=True)
        )


def _zones(columns: Sequence[Column], sides: Sequence[Side]) -> list[tzinfo | None]:
    """Gives each side's zone for a column of times, if both know theirs. Else they are walls."""
    zones = [
        UTC
        if column.kind is Kind.INSTANT
        else side.stored_in
        if column.kind is Kind.TIMESTAMP
        else None
        for column, side in zip(columns, sides, strict=True)
    ]
    return zones if all(zones) else [None, None]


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
    pair = Pair(check, source, target)
    if check.source.key:
        pair = pair.with_key(check.source.key, check.target.key or check.source.key)
    elif check.source.has_auto_key:
        pair = pair.with_primary_key()
    refuse_self_comparison(check, pair.datasets, connections)
    return pair


def _dataset(
    check: Check, side: Side, relation: Relation, dates: Column | None, connections: Connections
) -> Dataset:
    with blaming(side):
        connector = connections.catalog(side.connection).connector
        return Dataset.of(connector, relation, side, dates, check.rules.calendar)


def _half(check: Check, side: Side, relation: Relation, connections: Connections) -> Half:
    side = replace(side, by=(), sums=())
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
