"""Fields of numbers and booleans."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from functools import cached_property
from math import isfinite
from typing import Any

from rowcall.connectors.decimal_marks import as_plain_number
from rowcall.connectors.engines.base.spelling import Spelling
from rowcall.connectors.relations import EXACT_NUMBERS, FLOATS, Column, Kind
from rowcall.core.model.measures import EXACT
from rowcall.core.model.results import How
from rowcall.measure.equality.field import Field, Plain, Token, Value, as_text

# Text with a leading zero, such as 007, is a code and no number.
NUMBER = re.compile(
    r"(?i)[-+]?(?!0[0-9])(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]{1,3})?|nan|inf(inity)?)"
)
TRUTHS = {
    **dict.fromkeys(("t", "true", "y", "yes"), "1"),
    **dict.fromkeys(("f", "false", "n", "no"), "0"),
}
# An amount of money as a locale prints it, such as -$1,234.50 or (1.234,50 €).
MONEY = re.compile(r"\D*(?P<first>\d+(?:[.,'\s]\d{3})*?)(?:(?P<mark>[.,])(?P<last>\d+))?\D*")
ROUNDINGS = ROUND_HALF_UP, ROUND_DOWN, ROUND_HALF_EVEN
# PostgreSQL makes a decimal of a double by this many digits.
DIGITS_OF_A_DOUBLE = 15
# A 32-bit float keeps every decimal of so many digits.
DIGITS_OF_A_NARROW_FLOAT = 6
# With fewer digits of its own, a number that ends in zeros is not taken for a rounded one.
FEWEST_DIGITS_KEPT = 5


class Number(Field):
    """Numbers that must be equal in every digit. It reads a float only against a whole number."""

    def plain(self, raw: Any) -> Plain:
        mark = self.column.decimal_mark
        return super().plain(as_plain_number(raw, mark) if mark and raw else raw)

    def _read(self, raw: Any) -> Plain:
        if isinstance(raw, float) and isfinite(raw):
            if self.column.kind is Kind.FLOAT32:
                raw = as_float32(raw)
            if raw.is_integer():
                raw = int(raw)
        return as_text(_decimal(raw))

    def how(self, source: Value, target: Value) -> How:
        with suppress(ValueError, ArithmeticError):
            if _is_rounded(_decimal(source), _decimal(target)):
                return How.ROUNDED
        return How.OTHER

    def positions(self, values: Sequence[Value]) -> list[Decimal]:
        with suppress(ValueError, ArithmeticError):
            if (number := _decimal(values[0])).is_finite():
                return [number]
        return []

    def offset(self, source: Value, target: Value) -> Decimal | None:
        with suppress(ValueError, ArithmeticError):
            offset = EXACT.subtract(_decimal(target), _decimal(source))
            if offset.is_finite():
                # A float's last digits are noise.
                is_noisy = self.column.kind in FLOATS or self.other.kind in FLOATS
                return Decimal(f"{offset:.3g}") if is_noisy else offset
        return None

    def text(self) -> str | None:
        column = self.column
        sql = self._sql
        if column.kind in FLOATS:
            value = self._as_double
            whole = sql.digits.format(sql.integer.format(value))
            is_whole = f"ABS({value}) < 9e18 AND {value} = FLOOR({value})"
            return self._or_own_text(f"CASE WHEN {is_whole} THEN {whole} END")
        if column.kind not in (*EXACT_NUMBERS, Kind.BOOLEAN):
            is_exact = self.other.kind in EXACT_NUMBERS and self.other.type_name != "money"
            return self.spelling.number_in_text(column) if is_exact else None
        if column.kind is not Kind.DECIMAL:
            return _digits_of(self)
        has_a_point = (column.scale or 0) > 0 and self.spelling.pads_decimals
        return self._own_text_without_zeros(always_has_a_point=has_a_point)

    @property
    def _as_double(self) -> str:
        as_float = self.spelling.as_float(self.spelling.column(self.column))
        return f"({self.spelling.sql_of(as_float)})"


class PaddedDecimal(Number):
    """Decimals of one scale, which both engines print with all of its digits."""

    def text(self) -> str:
        return self._own_text


class Integer(Number):
    """Whole numbers on both sides."""

    def _read(self, raw: Any) -> Plain:
        is_whole = isinstance(raw, int) or (isinstance(raw, Decimal) and raw == int(raw))
        return int(raw) if is_whole else as_text(raw)

    def plain_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        return [cell if type(cell) is int else self.plain(cell) for cell in cells]

    def key_text(self) -> str | None:
        return self._own_text

    def text(self) -> str | None:
        return self.key_text()

    def literals(self, plain: Plain) -> Sequence[str] | None:
        return [str(plain)] if isinstance(plain, int) else None


class Money(Number):
    """An amount of money on one side, and on the other a text that may have its currency."""

    def _read(self, raw: Any) -> Plain:
        text = as_text(raw).strip()
        if NUMBER.fullmatch(text) or not (printed := MONEY.fullmatch(text)):
            return super()._read(raw)
        sign = "-" if "-" in text or "(" in text else ""
        first = re.sub(r"\D", "", printed["first"])
        last = printed["last"] or ""
        # Only the locale of the money's server tells whether 1.234 is over a thousand.
        are_thousands = len(last) == 3 and printed["mark"] != self.other.money_mark
        point = "" if are_thousands else "."
        return as_text(Decimal(f"{sign}{first}{point}{last}"))


class Boolean(Field):
    """True is 1 and false is 0, also as a word. Any other number is itself."""

    def _read(self, raw: Any) -> Plain:
        text = as_text(raw)
        return TRUTHS.get(text.strip().lower(), text)

    def label(self, plain: Plain) -> str | None:
        return None if plain is None else {"1": "true", "0": "false"}.get(str(plain), str(plain))

    def key_text(self) -> str | None:
        is_typed = self.spelling.enforces_types and self.column.kind in (Kind.BOOLEAN, Kind.INTEGER)
        return _digits_of(self) if is_typed else None


@dataclass(frozen=True)
class Float(Number):
    """Numbers within the precision of the narrower float, or a target decimal's declared scale."""

    # Whether both are doubles on engines that print ordinary ones alike, which is quickest.
    prints_alike: bool = False

    @cached_property
    def _is_narrow(self) -> bool:
        return Kind.FLOAT32 in (self.column.kind, self.other.kind)

    @cached_property
    def _scale(self) -> int | None:
        return scale_against_floats(self.column, self.other)

    @property
    def _has_several_forms(self) -> bool:
        return self._scale is not None

    @property
    def has_one_form(self) -> bool:
        return not self.is_loose and Kind.DECIMAL not in (self.column.kind, self.other.kind)

    def _read(self, raw: Any) -> Plain:
        return as_text(self._at_scale(self._shortest(raw), ROUND_HALF_UP))

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        """Lets a double stand for itself, since writing its digits is slow."""
        if self._is_narrow or self._scale is not None:
            return super().tokens(cells)
        # Adding 0.0 makes a double of an integer, and 0.0 of -0.0.
        return [cell + 0.0 if type(cell) in (float, int) else self._token(cell) for cell in cells]

    def _token(self, raw: Any) -> Token:
        plain = self.plain(raw)
        return float(plain) if isinstance(plain, str) and NUMBER.fullmatch(plain) else plain

    def _shortest(self, raw: Any) -> Decimal:
        """Gives the fewest digits that stand for the same float."""
        value = raw if isinstance(raw, float) else float(_decimal(raw))
        return shortest_narrow(value) if self._is_narrow else Decimal(repr(value))

    def _at_scale(self, number: Decimal, rounding: str) -> Decimal:
        if self._scale is None or not number.is_finite():
            return number
        return number.quantize(Decimal(1).scaleb(-self._scale), rounding, EXACT)

    def plains(self, raw: Any) -> Sequence[Plain]:
        forms = self._as_copied(raw)
        if self.within and self._scale is not None and isinstance(raw, float):
            return (as_text(self._shortest(raw)), *forms)
        return forms

    def _as_copied(self, raw: Any) -> Sequence[Plain]:
        plain = self.plain(raw)
        if not isinstance(raw, float) or self.other.kind is not Kind.DECIMAL:
            return (plain,)
        # 19.99 is a hair less as a float, but a loader that cuts it to 19.98 has lost a cent.
        shortest = self._shortest(raw)
        fits = self._at_scale(Decimal(raw), ROUND_HALF_UP) == shortest
        roundings = [ROUND_HALF_UP] if fits else ROUNDINGS
        # A loader may start from the float's shortest text, from its exact value or from 15 digits.
        starts = shortest, Decimal(raw), Decimal(f"{raw:.{DIGITS_OF_A_DOUBLE}g}")
        copies = (self._at_scale(start, rounding) for start in starts for rounding in roundings)
        return (plain, *map(self.plain, copies))

    def text(self) -> str | None:
        """Writes a float by arithmetic that is exact, since engines print it differently."""
        if self.column.kind not in (*FLOATS, Kind.DECIMAL):
            return None
        value = self._as_double
        sql = self._sql
        branches = f"WHEN {value} = 0 THEN '0'"
        if self._scale is not None and self._scale <= DIGITS_OF_A_DOUBLE:
            steps = sql.integer.format(f"FLOOR({value} * 1e{self._scale} + 5e-1)")
            most = self._digits_in_steps - self._scale
            branches = f"WHEN ABS({value}) < 1e{most} THEN {sql.digits.format(steps)}"
        if self.prints_alike:
            has_no_exponent = f"ABS({self._name}) BETWEEN 1e-4 AND 1e14"
            branches = f"WHEN {has_no_exponent} THEN {self._own_text} {branches}"
        # The 0.3 keeps the steps away from the powers of two, where logarithms would disagree.
        exponent = f"FLOOR(LN(ABS({value})) * 14426950408889634e-16 + 3e-1)"
        # Veltkamp's splitting rounds a double to the 24 bits of a narrow float.
        split = f"({value} * 536870913e0)"
        kept = f"({split} - ({split} - {value}))" if self._is_narrow else value
        parts = f"{kept} * POWER(2e0, 54 - {exponent})", exponent
        mantissa, power = (sql.digits.format(sql.integer.format(part)) for part in parts)
        spelt = sql.glued(mantissa, "'p'", power)
        return self._or_own_text(f"CASE {branches} WHEN {self._is_ordinary} THEN {spelt} END")

    @property
    def _digits_in_steps(self) -> int:
        """Up to so many digits, a value is written as its steps of the decimal's scale."""
        return (DIGITS_OF_A_NARROW_FLOAT if self._is_narrow else DIGITS_OF_A_DOUBLE) - 1

    @property
    def _is_ordinary(self) -> str:
        """The test for the values that may be written as the bits of a float."""
        return f"ABS({self._as_double}) BETWEEN 1e-280 AND 1e280"


@dataclass(frozen=True)
class DecimalInAFloat(Float):
    """A source's decimal, and the float that the target keeps of it.

    They are equal only if the decimal can be had back: as the float's shortest text, or by rounding
    the float to the decimal's scale.
    """

    is_the_decimal: bool = False

    @property
    def _has_several_forms(self) -> bool:
        return self._is_narrow

    def _read(self, raw: Any) -> Plain:
        return as_text(_decimal(raw)) if self.is_the_decimal else super()._read(raw)

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        if self._is_narrow:
            return self.plain_column(cells)
        return [cell + 0.0 if type(cell) is float else self._token(cell) for cell in cells]

    def _token(self, raw: Any) -> Token:
        """Lets a double stand for the decimal that is its shortest text."""
        plain = self.plain(raw)
        is_a_number = isinstance(plain, str) and NUMBER.fullmatch(plain)
        return float(str(plain)) if is_a_number and as_text(float(str(plain))) == plain else plain

    def _as_copied(self, raw: Any) -> Sequence[Plain]:
        plain = self.plain(raw)
        if self.is_the_decimal or not isinstance(raw, float) or not isfinite(raw):
            return (plain,)
        exact = Decimal(as_float32(raw) if self._is_narrow else raw)
        rounded = (self._at_scale(exact, way) for way in (ROUND_HALF_UP, ROUND_HALF_EVEN))
        return (plain, *map(as_text, rounded))

    @property
    def _digits_in_steps(self) -> int:
        return DIGITS_OF_A_NARROW_FLOAT + 1 if self._is_narrow else DIGITS_OF_A_DOUBLE - 1

    @property
    def _is_ordinary(self) -> str:
        """A longer decimal gives the same float as its neighbours, so Python must compare it."""
        if not self.is_the_decimal:
            return super()._is_ordinary
        digits = f"replace(replace({self._own_text_without_zeros()}, '.', ''), '-', '')"
        most = DIGITS_OF_A_NARROW_FLOAT if self._is_narrow else DIGITS_OF_A_DOUBLE
        return f"{super()._is_ordinary} AND {self._sql.size.format(digits)} <= {most}"


def without_currency(spelling: Spelling, column: Column) -> Column:
    """Reads PostgreSQL's money as a number, since its text goes by the server's locale."""
    if column.kind is not Kind.OTHER or column.type_name not in ("money", "money[]"):
        return column
    is_scalar = column.type_name == "money"
    sql = f"CAST({spelling.value_of(column)} AS {'NUMERIC' if is_scalar else 'NUMERIC[]'})"
    return replace(column, kind=Kind.DECIMAL if is_scalar else Kind.OTHER, indexed=False, sql=sql)


def scale_against_floats(*columns: Column) -> int | None:
    """Gives the declared scale of a decimal whose partner is a float.

    A scale of 0 excuses nothing, since it is what a decimal gets when its scale is forgotten.
    """
    scales = [
        column.scale for column in columns if column.kind is Kind.DECIMAL and column.scale != 0
    ]
    return scales[0] if scales and any(column.kind in FLOATS for column in columns) else None


def _digits_of(field: Field) -> str:
    spelling = field.spelling
    column = field.column
    if column.kind is Kind.BOOLEAN and spelling.has_booleans:
        name = spelling.value_of(column)
        return f"CASE WHEN {name} THEN '1' WHEN NOT {name} THEN '0' END"
    return spelling.sql_of(spelling.key_text(column))


def _decimal(raw: Any) -> Decimal:
    if isinstance(raw, int | Decimal):
        return Decimal(raw)
    text = as_text(raw).strip()
    if not NUMBER.fullmatch(text):
        raise ValueError
    return Decimal(text)


def shortest_narrow(value: float) -> Decimal:
    """Gives the fewest digits that stand for the same 32-bit float."""
    if isfinite(value):
        with suppress(OverflowError):
            value = as_float32(value)
            texts = (f"{value:.{digits}g}" for digits in range(6, 10))
            return Decimal(next(text for text in texts if as_float32(float(text)) == value))
    return Decimal(repr(value))


def as_float32(value: float) -> float:
    narrow: float = struct.unpack("<f", struct.pack("<f", value))[0]
    return narrow


def _is_rounded(source: Decimal, target: Decimal) -> bool:
    """Tells whether the target is the source with fewer digits, or has been through a float."""
    _, digits, place = target.normalize(EXACT).as_tuple()
    if not isinstance(place, int) or not source.is_finite():
        return False
    step = Decimal(1).scaleb(place if len(digits) >= FEWEST_DIGITS_KEPT else min(place, 0))
    if any(source.quantize(step, rounding, EXACT) == target for rounding in ROUNDINGS):
        return True
    return float(target) in (float(source), as_float32(float(source)))
