"""Fields of text."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines.base.functions import Sized
from rowcall.connectors.relations import Kind
from rowcall.core.model.results import How
from rowcall.measure.equality.field import Field, Plain, Value, as_text
from rowcall.measure.equality.spoilt_text import how_text_differs

UUID_PATTERN = "-".join(f"[0-9A-Fa-f]{{{digits}}}" for digits in (8, 4, 4, 4, 12))
UUID_TEXT = re.compile(UUID_PATTERN)
UUID_LENGTH = 36
PADDED = re.compile(r"(?i)(n?char|character|bpchar)(\(|$)")


class Text(Field):
    """Text that must be equal in every character, but for CHAR padding and the case of a UUID."""

    @cached_property
    def _is_padded(self) -> bool:
        return any(PADDED.match(column.type_name) for column in (self.column, self.other))

    @cached_property
    def _is_trimmed(self) -> bool:
        return self.column.is_trimmed or self.other.is_trimmed

    def _read(self, raw: Any) -> Plain:
        text = as_text(raw).rstrip(" ") if self._is_padded else as_text(raw)
        if self._is_trimmed:
            text = text.strip(" ")
            if not text:
                return None
        return text.lower() if len(text) == UUID_LENGTH and UUID_TEXT.fullmatch(text) else text

    def plain_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        if self._is_padded or self._is_trimmed:
            return super().plain_column(cells)
        texts = [cell if type(cell) is str or cell is None else as_text(cell) for cell in cells]
        if self._empty_is_null:
            texts = [text or None for text in texts]
        # Only what may be a UUID is not plain already.
        return [self.plain(text) if text and len(text) == UUID_LENGTH else text for text in texts]

    def shown(self, raw: Any) -> Plain:
        plain = self.plain(raw)
        return as_text(raw) if isinstance(plain, str) and UUID_TEXT.fullmatch(plain) else plain

    def how(self, source: Value, target: Value) -> How:
        return how_text_differs(source, target)

    def _trimmed(self) -> str | None:
        is_exotic = self.column.kind is Kind.OTHER and not self.spelling.prints_any_type
        if is_exotic or self.column.kind not in (Kind.TEXT, Kind.INTEGER, Kind.UNTYPED, Kind.OTHER):
            return None
        text = self._own_text
        if self._is_padded:
            text = self._sql.without_trailing.format(text, " ")
        if self._is_trimmed:
            text = self._sql.trimmed.format(text)
        # A collation may take a space for empty text.
        is_filled = f"{self._sql.size.format(text)} > 0"
        return f"CASE WHEN {is_filled} THEN {text} END" if self._empty_is_null else text

    def key_text(self) -> str | None:
        text = self._trimmed() if self.spelling.can_hash else None
        if text is None or Kind.INTEGER in (self.column.kind, self.other.kind):
            return text
        is_uuid = self.spelling.matches(sa.literal_column(text), f"^{UUID_PATTERN}$")
        # The regular expression is costly, so only a text of a UUID's length meets it.
        folded = f"CASE WHEN {self.spelling.sql_of(is_uuid)} THEN lower({text}) ELSE {text} END"
        is_as_long = f"{self._sql.size.format(text)} = {UUID_LENGTH}"
        return f"CASE WHEN {is_as_long} THEN {folded} ELSE {text} END"

    def text(self) -> Sized | None:
        holds_uuids = UUID_LENGTH in (self.column.most_characters, self.other.most_characters)
        text = self.key_text() if holds_uuids else self._trimmed()
        return self._sized(text) if text else None

    def literals(self, plain: Plain) -> Sequence[str] | None:
        text = str(plain)
        if self.column.kind is Kind.INTEGER:
            return [text] if re.fullmatch(r"-?[0-9]{1,38}", text) else None
        # A column's character set may refuse any other literal, and an enum any at all.
        is_safe = text.isascii() and text.isprintable()
        is_safe &= not (self._is_padded or self._is_trimmed)
        if not is_safe or not re.search("(?i)char|text|string", self.column.type_name):
            return None
        cases = [text, text.upper()] if UUID_TEXT.fullmatch(text) else [text]
        return list(map(self.spelling.text_literal, cases))
