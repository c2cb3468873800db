"""Compares what two tables declare: their columns, types, keys and sequences."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sqlalchemy as sa

from rowcall.config.globs import matches
from rowcall.connectors.connections import Connections
from rowcall.connectors.relations import EXACT_NUMBERS, Constraints
from rowcall.diffing.report import SchemaDifference, SchemaKind
from rowcall.errors import CountError
from rowcall.measure.equality.narrowing import what_is_not_kept
from rowcall.measure.sides.pair import Pair
from rowcall.onboarding.loaders import LAYOUTS

OF_LOADERS = [pattern for layout in LAYOUTS for pattern in layout.columns]


@dataclass
class Schemas:
    pair: Pair
    connections: Connections

    def differences(self) -> list[SchemaDifference]:
        found = list(self._of_columns())
        try:
            found += self._of_constraints()
        except CountError as error:
            found.append(self._found(None, SchemaKind.UNKNOWN, str(error)))
        return found

    def _found(self, column: str | None, kind: SchemaKind, detail: str) -> SchemaDifference:
        return SchemaDifference(self.pair.check.name, column, kind, detail)

    @cached_property
    def _source_names(self) -> Mapping[str, str]:
        """By its name in the target, each shared column's name in the source."""
        partners = ((own, self.pair.partner_of(own)) for own in self.pair.source.relation.columns)
        by_name = {theirs.name: ours.name for ours, theirs in partners if theirs}
        return by_name | {
            both.target.column.name: both.source.column.name for both in self.pair.compared
        }

    def _of_columns(self) -> Iterator[SchemaDifference]:
        source, target = self.pair.datasets
        if self.pair.has_an_empty_side or self.pair.has_an_aggregate:
            return
        for name in self.pair.missing_columns:
            yield self._found(name, SchemaKind.MISSING_COLUMN, "Only the source has it")
        ignored = [*OF_LOADERS, *self.pair.check.target.ignore_columns]
        for column in target.relation.columns:
            is_own = column.name not in self._source_names and not column.is_pseudo
            if is_own and not matches(column.name, ignored):
                yield self._found(column.name, SchemaKind.EXTRA_COLUMN, "Only the target has it")
        # A CSV file declares no types.
        if source.relation.headers:
            return
        for fields in self.pair.compared:
            if loss := what_is_not_kept(fields):
                words = f"It is {fields.types}, which cannot keep {loss}"
                yield self._found(fields.source.column.name, SchemaKind.NARROWER_TYPE, words)

    def _of_constraints(self) -> Iterator[SchemaDifference]:
        ours, theirs = (
            side.table and self.connections.catalog(side.connection).constraints(side.table)
            for side in self.pair.check.sides
        )
        if theirs:
            yield from self._of_sequences(theirs)
        if not ours or not theirs:
            return
        our_key = frozenset(self.pair.source.relation.primary_key)
        their_key = self._as_in_source(self.pair.target.relation.primary_key)
        if our_key != their_key:
            words = f"The primary key is {_listed(our_key)} in the source"
            words += f" and {_listed(their_key)} in the target"
            yield self._found(_listed(our_key or their_key), SchemaKind.PRIMARY_KEY, words)
        our_keys = set(ours.unique_keys)
        their_keys = set(map(self._as_in_source, theirs.unique_keys))
        for key in sorted((our_keys ^ their_keys) - {our_key, their_key}, key=sorted):
            words = f"Only in the {'source' if key in our_keys else 'target'} is it unique"
            yield self._found(_listed(key), SchemaKind.UNIQUE_KEY, words)
        filled = {*ours.not_null}
        one_sided = filled ^ self._as_in_source(theirs.not_null)
        # Not every engine marks the columns of a primary key.
        shared = one_sided.intersection(self._source_names.values())
        for name in sorted(shared - our_key - their_key):
            words = f"Only in the {'source' if name in filled else 'target'} is it NOT NULL"
            yield self._found(name, SchemaKind.NOT_NULL, words)

    def _as_in_source(self, names: Collection[str]) -> frozenset[str]:
        return frozenset(self._source_names.get(name, name) for name in names)

    def _of_sequences(self, constraints: Constraints) -> Iterator[SchemaDifference]:
        target = replace(self.pair.target, dates=None, filters=[], latest_by=())
        for name, following in constraints.next_values.items():
            column = target.relation.column(name)
            if column.kind not in EXACT_NUMBERS:
                continue
            if following is None:
                words = "The target's role may not read its sequence; grant it SELECT on that"
                yield self._found(name, SchemaKind.UNKNOWN, words)
                continue
            statement = target.select(sa.func.max(target.spelling.column(column)))
            highest = target.connector.rows(target.spelling.render(statement))[0][0]
            if highest is not None and following <= highest:
                words = f"The target's sequence gives {following} next, but a row has {highest}"
                yield self._found(name, SchemaKind.SEQUENCE_BEHIND, words)


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)) or "none"
