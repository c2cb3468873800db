"""One side's key: its hash in SQL, and its values as both sides spell them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.core.model.measures import digest
from rowcall.measure.equality.field import Field, Plain
from rowcall.measure.equality.nested import Json, is_json
from rowcall.measure.equality.numbers import Integer
from rowcall.measure.sides.hash_sql import hash_of_integer, hash_of_text

PlainKey = tuple[Plain, ...]
# NULL gets a hash of its own, since a load may turn it into -1 or 'NULL'.
NULL_HASH = 1_234_567_891


@dataclass(frozen=True)
class Key:
    spelling: Spelling
    parts: Sequence[Field]
    # Whether the table's primary key proves that no key repeats.
    is_unique: bool = False
    # Whether both engines hash it alike. If not, its values are fetched and Python hashes them.
    is_hashed_in_sql: bool = False
    # Whether it is made up for a table without a key, only to put equal rows into one slice.
    is_makeshift: bool = False
    # Whether its loose parts are hashed too, in their plain form.
    is_strict: bool = False

    @property
    def names(self) -> list[str]:
        return [part.column.name for part in self.parts]

    @cached_property
    def _hashed(self) -> Sequence[tuple[int, Field]]:
        """The parts that are hashed, with their places.

        A loose part has at best a rough form to hash, so it is compared as a row's values are.
        """
        return [
            (place, part)
            for place, part in enumerate(self.parts)
            if self.is_strict or part.has_a_rough_form
        ]

    @property
    def is_loose(self) -> bool:
        return not self.is_strict and any(part.is_loose for part in self.parts)

    @property
    def is_one_integer(self) -> bool:
        return [type(part) for _, part in self._hashed] == [Integer]

    @property
    def can_be_hashed_in_sql(self) -> bool:
        if self.is_one_integer:
            return True
        texts = [part.can_be_written and part.key_text() for _, part in self._hashed]
        return self.spelling.can_hash and bool(texts) and all(texts)

    def values(self) -> list[Expression]:
        """Selects its columns such that values which differ in any character stay apart."""
        is_needless = self.is_makeshift and self.is_hashed_in_sql
        return [] if is_needless else [part.selected() for part in self.parts]

    @cached_property
    def may_be_nested(self) -> bool:
        is_nested = (isinstance(part, Json) or is_json(part.column) for part in self.parts)
        return any(is_nested) and bool(self.values())

    def hashable(self, stored: Row) -> Row:
        """Writes a fetched key's arrays and records as JSON, which reads as the same."""
        both = zip(self.parts, stored, strict=True)
        return tuple(part.plain(raw) if isinstance(raw, list | dict) else raw for part, raw in both)

    def plain(self, stored: Row) -> PlainKey:
        """Gives a fetched key as both sides spell it."""
        return tuple([part.plain(value) for part, value in zip(self.parts, stored, strict=True)])

    def firm(self, stored: Sequence[Row]) -> Sequence[PlainKey]:
        """Gives of each fetched key the parts that are hashed."""
        columns = [
            part.rough_column([key[place] for key in stored]) for place, part in self._hashed
        ]
        return list(zip(*columns, strict=True)) if columns else [()] * len(stored)

    def hashes(self, stored: Sequence[Row]) -> list[int]:
        """Hashes fetched keys, where SQL cannot."""
        return [digest(key, 4) for key in self.firm(stored)]

    @cached_property
    def hash(self) -> Expression:
        """Hashes it to 31 bits, so that the sum over billions of rows fits in 64."""
        return sa.literal_column(f"coalesce({self._hash_or_null()}, {NULL_HASH})")

    def _hash_or_null(self) -> str:
        parts = [part for _, part in self._hashed]
        if self.is_one_integer:
            return hash_of_integer(self.spelling, parts[0].column)
        if len(parts) == 1:
            return hash_of_text(self.spelling, str(parts[0].key_text()))
        joined = self.spelling.functions.joined(list(map(self._escaped, parts)))
        return hash_of_text(self.spelling, joined)

    def _escaped(self, part: Field) -> str:
        """Writes a part such that no value can pass for a NULL or for the end of a part."""
        text = part.key_text()
        has_only_digits = type(part) is Integer and self.spelling.enforces_types
        if not has_only_digits:
            text = f"REPLACE(REPLACE({text}, '^', '^1'), '|', '^2')"
        return f"COALESCE({text}, '^0')"
