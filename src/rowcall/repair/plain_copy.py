"""A target that SQL can repair: a table whose columns are given the source's values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import Column, Form, Relation
from rowcall.core.model.column_words import names_in_words
from rowcall.measure.sides.pair import Pair, Partners
from rowcall.repair.conversion import Conversion
from rowcall.repair.dialects import dialect_of
from rowcall.repair.dialects.base import Dialect, Traits
from rowcall.repair.refusals import RefusedError

# The columns by which loaders and dbt say that a row is one version of several.
OF_VERSIONS = re.compile(
    r"(?i)_?(dbt_|dlt_)?valid_(from|to|until)|dbt_scd_id|_?is_current|_fivetran_(start|end|active)"
    r"|__(start|end)_at"
)


@dataclass(frozen=True)
class PlainCopy:
    pair: Pair
    dialect: Dialect
    traits: Traits
    # By the target's name for the column.
    conversions: Mapping[str, Conversion]
    # The target's columns that mark a row as deleted.
    marks: Sequence[Column]
    # The target's columns that the source has too, but that `ignore_columns` makes its own.
    ignored: Sequence[str]

    @classmethod
    def of(cls, pair: Pair, connections: Connections) -> "PlainCopy":
        """Describes the target of a pair that is compared row by row, or refuses it."""
        check = pair.check
        target = pair.target
        relation = target.relation
        dialect = dialect_of(target.spelling)
        assert dialect and check.target.table
        catalog = connections.catalog(check.target.connection)
        entries = catalog.entries(check.target.table.schema)
        with blaming(check.target):
            if objection := dialect.objection(target.connector, relation):
                raise RefusedError(check.name, objection)
            traits = dialect.traits(target.connector, entries[relation.label], relation)
        conversions: dict[str, Conversion] = {}
        ignored = []
        read = _read_by_the_check(pair)
        for ours, theirs in _partners(pair):
            if theirs.name not in read and pair.ignores((ours, theirs)):
                ignored.append(theirs.name)
            elif theirs.name not in conversions:
                conversions[theirs.name] = _conversion(pair, ours.name, theirs.name, dialect)
        copy = cls(pair, dialect, traits, conversions, _marks(pair), ignored)
        if reason := next(copy._objections(), None):
            raise RefusedError(check.name, reason)
        return copy

    @property
    def relation(self) -> Relation:
        return self.pair.target.relation

    @property
    def stored_columns(self) -> list[Column]:
        """The target's columns that say what a row is. The generated ones follow from them."""
        return [
            column for column in self.relation.columns if column.name not in self.traits.generated
        ]

    @property
    def written(self) -> list[Column]:
        """The stored columns that get the source's values."""
        return [column for column in self.stored_columns if column.name in self.conversions]

    @property
    def uncompared(self) -> list[str]:
        """The written columns at which the check never looks."""
        read = _read_by_the_check(self.pair)
        return [column.name for column in self.written if column.name not in read]

    @property
    def own_marks(self) -> list[Column]:
        return [mark for mark in self.marks if mark.name not in self.conversions]

    def _objections(self) -> Iterator[str]:
        traits = self.traits
        own = [column.name for column in self.stored_columns if column.name not in self.conversions]
        added = [name for name in own if name not in self.ignored]
        if versions := [name for name in added if OF_VERSIONS.fullmatch(name)]:
            yield f"the target keeps versions of its rows, by {names_in_words(versions)}"
        filled = {*traits.self_filling, *(mark.name for mark in self.marks)}
        demanded = set(own).intersection(traits.not_null) - filled
        for names, why in (added, "the source lacks"), (self.ignored, "the check ignores"):
            if required := [name for name in names if name in demanded]:
                yield f"the target requires {names_in_words(required)}, which {why}"
        dates = self.pair.target.dates
        if dates and dates.column.name in own:
            yield f"no column of the source gives the target's date in {dates.column.name}"
        if not self.written:
            yield "no column of the source has a partner that can be written"


def refuse_unless_plain(pair: Pair) -> None:
    """Raises if the check's settings or the kind of its target rule SQL out."""
    if reason := next(_reasons_against_sql(pair), None):
        raise RefusedError(pair.check.name, reason)


def _reasons_against_sql(pair: Pair) -> Iterator[str]:
    check = pair.check
    target = check.target
    relation = pair.target.relation
    if target.files:
        yield "the target is files"
    if not target.table:
        yield "the target is a query"
    if target.count or check.source.count:
        yield f"the {'target' if target.count else 'source'} is an aggregate"
    if target.latest_by:
        yield "the target is a change log"
    if target.other_shards:
        yield "the target has shards, and nothing says where a row belongs"
    if not dialect_of(pair.target.spelling):
        yield "repairs are tested only on PostgreSQL, MySQL, MariaDB, SQLite and DuckDB"
    if relation.children:
        yield "other tables inherit from the target"
    if relation.form is Form.VIEW:
        yield "the target is a view"
    if set(target.where) - set(check.source.where):
        yield (
            "the target has a where of its own, as a table of versions (SCD2) has, "
            "and a written row might not pass it"
        )
    for name, rule in pair.ruled.items():
        if rule.source.sql or (rule.target and rule.target.sql):
            yield f"columns has SQL for {name}"
    if pair.missing_columns:
        yield f"the target lacks {names_in_words(pair.missing_columns)}, which must be added first"
    for name, types in pair.incomparable_columns.items():
        yield f"the column {name} cannot be compared, as it is {types}"


def _partners(pair: Pair) -> Iterator[Partners]:
    """Gives the columns that the check pairs, and then the others that both sides have."""
    source, target = pair.datasets
    yield from pair.compared_columns
    yield from pair.shared_columns
    if source.dates and target.dates:
        yield source.dates.column, target.dates.column


def _marks(pair: Pair) -> list[Column]:
    return list(filter(None, map(pair.target.relation.find, pair.check.target.deleted_column)))


def _read_by_the_check(pair: Pair) -> set[str]:
    """Names the target's columns without which a written row would not count as the source's."""
    target = pair.target
    dates = [target.dates.column] if target.dates else []
    compared = [field.column for field in target.compared]
    return {column.name for column in (*compared, *dates, *_marks(pair))}


def _conversion(pair: Pair, ours: str, theirs: str, dialect: Dialect) -> Conversion:
    columns = _column(pair.source.relation, ours), _column(pair.target.relation, theirs)
    source, target = pair.ends(columns)
    return Conversion(source, target, pair.fields(columns), dialect)


def _column(relation: Relation, name: str) -> Column:
    day = relation.day_column
    return day if day and day.name == name else relation.column(name)
