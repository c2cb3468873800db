"""Gives the source's whole rows that a loader has to copy again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.connections import blaming
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind
from rowcall.measure.counting import planner
from rowcall.measure.diff.unequal_keys import matcher_of
from rowcall.measure.equality.numbers import shortest_narrow, without_currency
from rowcall.measure.sides.pair import Pair
from rowcall.repair.cargo import Cargo
from rowcall.repair.dialects import dialect_of
from rowcall.repair.dialects.base import is_unicode
from rowcall.repair.dialects.sqlite import SQLite
from rowcall.repair.differing import by_rows, differences
from rowcall.repair.refusals import NotWholeError
from rowcall.repair.scope import Scope

WHOLE_DAYS = "One side is an aggregate, so these are all of the source's rows where totals differ."


class SourceRows:
    """The rows of each key that differs. Without a key, the rows that the target lacks."""

    def __init__(self, scope: Scope, pair: Pair) -> None:
        self._scope = scope
        self._pair = pair
        source = pair.source
        own = dialect_of(source.spelling)
        # SQLite's sessions escape text that is no UTF-8, and only its dialect can undo that.
        self._sqlite = own if isinstance(own, SQLite) else None
        self.columns = [
            without_currency(source.spelling, column)
            for column in source.relation.columns
            if not column.is_pseudo
        ]
        self._given = 0
        self._surplus = 0

    @property
    def notes(self) -> list[str]:
        notes = [f"{self._scope}: {self._given:,} of the source's rows to load."]
        if self._pair.has_an_aggregate:
            notes.append(WHOLE_DAYS)
        if self._surplus:
            notes.append(
                f"The target also has {self._surplus:,} too many, which loading does not remove; "
                "rowcall explain --all lists them."
            )
        return notes

    def __iter__(self) -> Iterator[Sequence[Any]]:
        rows = self._of_whole_days() if self._pair.has_an_aggregate else self._of_keys()
        for row in rows:
            self._given += 1
            yield list(map(self._read, self.columns, row))

    def _selected(self, column: Column) -> Expression:
        if self._sqlite:
            return sa.literal_column(self._sqlite.printed(column))
        return self._pair.source.spelling.exact(column)

    def _read(self, column: Column, raw: Any) -> Any:
        value = raw
        if self._sqlite:
            value = self._sqlite.read(column, raw)
        elif isinstance(raw, bytes) and column.kind is Kind.TEXT:
            value = raw.decode(errors="surrogateescape")
        elif isinstance(raw, datetime) and column.kind is Kind.INSTANT and not raw.tzinfo:
            value = raw.replace(tzinfo=UTC)
        elif isinstance(raw, float) and column.kind is Kind.FLOAT32:
            value = float(shortest_narrow(raw))
        if isinstance(value, str) and not is_unicode(value):
            reason = f"a text in the source's column {column.name} is no UTF-8"
            raise NotWholeError(self._scope.check.name, reason)
        return value

    def _of_keys(self) -> Iterator[Sequence[Any]]:
        pair = by_rows(self._pair)
        cargo = Cargo(pair, [(column, self._selected(column)) for column in self.columns], [])
        matcher = matcher_of(cargo.pair)
        assert matcher
        for batch in differences(self._scope, pair, cargo.pair):
            for difference in batch:
                ours = Counter(difference.source)
                theirs = Counter(difference.target)
                if difference.key is None:
                    matcher.pair_off(ours, theirs, matcher.every_place)
                    self._surplus += theirs.total()
                else:
                    self._surplus += max(0, theirs.total() - ours.total())
                for row in ours.elements():
                    yield [cargo.cell(row, place) for place in range(len(self.columns))]

    def _of_whole_days(self) -> Iterator[Sequence[Any]]:
        pair = self._pair
        part = self._scope.part(pair)
        counted = self._scope.reading.count(pair, part)
        slots = {
            slot
            for slot in counted.slots
            if not all(ours.equals(theirs) for ours, theirs in counted.pairs(slot).values())
        }
        source = pair.source
        if not slots or source.relation.is_empty:
            return
        dates = source.dates
        spans = part.only(slots).spans
        where = planner.perhaps_within(dates, spans) if dates and spans else None
        values = [dates.selected if dates else sa.literal_column("0")]
        values += map(self._selected, self.columns)
        labelled = [value.label(source.alias(str(n))) for n, value in enumerate(values)]
        with blaming(pair.check.source):
            rows = source.stream(source.spelling.render(source.select(*labelled, where=where)))
            yield from (row[1:] for row in rows if source.slot_of(row[0]) in slots)
