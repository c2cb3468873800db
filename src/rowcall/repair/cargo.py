"""Fetches each row with its whole values too, since those that are compared are shortened."""

import pickle
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from operator import length_hint
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind
from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.equality.field import FLAT_TYPES, Field, Plain, Token
from rowcall.measure.equality.long_texts import MOST_HELD
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair

# A column, and the SQL that selects its value.
ExtraColumn = tuple[Column, Expression]
FILLER: ExtraColumn = Column("", Kind.INTEGER), sa.literal_column("0")


class _Spilled(NamedTuple):
    digest: bytes


class _SpillFile:
    """Keeps the values that are long or cannot be hashed, in a temporary file without a name."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE spilled (digest BLOB PRIMARY KEY, value BLOB)")
        weakref.finalize(self, self._database.close)

    def put(self, value: Any) -> Any:
        if type(value) in FLAT_TYPES and length_hint(value) <= MOST_HELD:
            return value
        pickled = pickle.dumps(value)
        digest = blake2b(pickled, digest_size=16).digest()
        with self._lock:
            self._database.execute("INSERT OR IGNORE INTO spilled VALUES (?, ?)", (digest, pickled))
        return _Spilled(digest)

    def take(self, cell: Any) -> Any:
        if not isinstance(cell, _Spilled):
            return cell
        with self._lock:
            found = self._database.execute("SELECT value FROM spilled WHERE digest = ?", cell)
            return pickle.loads(found.fetchone()[0])


@dataclass(frozen=True, kw_only=True)
class _ExtraField(Field):
    """A column that is fetched with its row, but never makes two rows differ."""

    sql: Expression
    spill_file: _SpillFile

    def selected(self) -> Expression:
        return self.sql

    def held(self, cells: Sequence[Any]) -> Sequence[Any]:
        return list(map(self.spill_file.put, cells))

    def plain(self, raw: Any) -> Plain:
        return None

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        return [None] * len(cells)


class Cargo:
    """A pair whose rows come with further values, and the means to get those out again."""

    def __init__(
        self, pair: Pair, source: Sequence[ExtraColumn], target: Sequence[ExtraColumn]
    ) -> None:
        assert pair.source.values
        self._spill_file = _SpillFile()
        self._start = len(pair.source.values.fields)
        # Rows are compared place by place, so both sides get as many extra columns.
        self._width = max(len(source), len(target))
        self.pair = replace(
            pair,
            source=self._with_extras(pair.source, source),
            target=self._with_extras(pair.target, target),
        )

    def _with_extras(self, dataset: Dataset, extras: Sequence[ExtraColumn]) -> Dataset:
        values = dataset.values
        assert values
        fillers = [FILLER] * (self._width - len(extras))
        extra_fields = [
            _ExtraField(dataset.spelling, column, column, sql=sql, spill_file=self._spill_file)
            for column, sql in (*extras, *fillers)
        ]
        # An empty text keeps a field out of both SQL's hash and Python's.
        texts = [*values.texts, *[""] * self._width]
        fields = [*values.fields, *extra_fields]
        values = replace(values, fields=fields, texts=texts, carried=self._width)
        return replace(dataset, values=values)

    def cell(self, row: Fetched, place: int) -> Any:
        return self._spill_file.take(row.cells[self._start + place])
