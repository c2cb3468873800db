"""One side's key: its hash in SQL, and its values as both sides spell them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import reduce

import sqlalchemy as sa

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import PRIME, Expression, Spelling
from rowcall.connectors.relations import Column
from rowcall.measure.dates import Dates
from rowcall.measure.key_encoding import KeyEncoding, holds_bytes

PlainKey = tuple[int | str | None, ...]
# NULL gets a hash of its own, since a load may turn it into -1 or 'NULL'.
NULL_HASH = 1_234_567_891


@dataclass(frozen=True)
class KeyPart:
    column: Column
    encoding: KeyEncoding
    # The zone in which its wall times are read, where both sides know theirs.
    zone: tzinfo | None = None

    @property
    def is_read_as_hex(self) -> bool:
        return self.encoding in (KeyEncoding.UUID, KeyEncoding.BYTES) and holds_bytes(self.column)


@dataclass(frozen=True)
class Key:
    spelling: Spelling
    parts: Sequence[KeyPart]
    dates: Dates | None
    # Whether the table's primary key proves that no key repeats.
    is_unique: bool
    # Whether both engines hash it alike. If not, its values are fetched and Python hashes them.
    is_hashed_in_sql: bool

    @property
    def names(self) -> list[str]:
        return [part.column.name for part in self.parts]

    @property
    def is_one_integer(self) -> bool:
        return [part.encoding for part in self.parts] == [KeyEncoding.INTEGER]

    def values(self) -> list[Expression]:
        """Selects its columns such that values which differ in any character stay apart."""
        return [
            self._text(part) if part.is_read_as_hex else self.spelling.exact(part.column)
            for part in self.parts
        ]

    def plain(self, stored: Row) -> PlainKey:
        """Gives a fetched key as both sides spell it."""
        both = zip(self.parts, stored, strict=True)
        return tuple([part.encoding.plain(value, self.dates, part.zone) for part, value in both])

    def hash(self) -> Expression:
        """Hashes it to 31 bits, so that the sum over billions of rows fits in 64."""
        if self.is_one_integer:
            return sa.func.coalesce(self.spelling.hash_of_integer(self.parts[0].column), NULL_HASH)
        texts = list(map(self._text, self.parts))
        if len(texts) > 1:
            # Escaped, so that no value can pass for a NULL or for the end of a part.
            texts = [
                sa.func.coalesce(sa.func.replace(text, "|", "|1"), "|0", type_=sa.String)
                for text in texts
            ]
        joined = reduce(lambda a, b: a + "|2" + b, texts)
        return sa.func.coalesce(self.spelling.hash_of(joined) % PRIME, NULL_HASH)

    def _text(self, part: KeyPart) -> Expression:
        if part.is_read_as_hex:
            return sa.func.lower(self.spelling.hex_of(part.column))
        text = self.spelling.key_text(part.column)
        is_uuid = part.encoding is KeyEncoding.UUID
        return sa.func.lower(sa.func.replace(text, "-", "")) if is_uuid else text
