"""What can be measured of a dataset's rows. Each measure gives its SQL, and reads its value."""

import marshal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cached_property
from hashlib import blake2s
from itertools import repeat
from math import floor, isfinite
from operator import mul
from struct import Struct
from typing import Any

import sqlalchemy as sa

from rowcall.config.columns import Within
from rowcall.connectors.engines.base.functions import Sized
from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import EXACT_NUMBERS, NUMBERS, Column, Kind
from rowcall.core.model.measures import EXACT, ControlTotal, Measures
from rowcall.errors import CountError
from rowcall.measure.equality.field import Field, Value
from rowcall.measure.sides.hash_sql import hash_of_text
from rowcall.measure.sides.keys import Key

FLOAT_ERROR = Decimal(2) ** -53
FLOAT32_ERROR = Decimal(2) ** -24
# This format of marshal writes equal values alike. Later ones note which objects are shared.
MARSHAL_FORMAT = 2
# A row's hash is the first 4 of these 32 bytes.
START_OF_A_DIGEST = Struct(">I28x")


class Measure:
    """A value that adds up over groups of rows, such as days and segments."""

    def inputs(self, spelling: Spelling) -> list[Expression]:
        """Gives what it needs from each of the relation's rows."""
        return []

    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        """Takes its own inputs from `inputs`, and gives its aggregates over a group of rows."""
        return []

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        """Does in Python what `aggregates` does, for fetched rows that are each there `times`."""
        raise NotImplementedError

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        """Takes its own aggregates' values from `values`, and adds itself to `so_far`.

        It runs for each slice of each range, where `_replace` would be slow.
        """
        raise NotImplementedError


class RowCount(Measure):
    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        return [sa.func.count()]

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        return [sum(times)]

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        return Measures(int(next(values)))


@dataclass(frozen=True)
class RowsStoodFor(Measure):
    """The rows that an aggregate's rows stand for, by the column that says how many."""

    column: Column

    def __post_init__(self) -> None:
        if self.column.kind not in (*NUMBERS, Kind.UNTYPED):
            raise CountError(
                f"{self.column.name} is of type {self.column.type_name}, which is no number of "
                "rows; correct count"
            )

    def inputs(self, spelling: Spelling) -> list[Expression]:
        is_exact = self.column.kind in EXACT_NUMBERS
        return [spelling.summand(self.column) if is_exact else spelling.as_number(self.column)]

    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        return [sa.func.sum(next(inputs))]

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        rows = Decimal(str(next(values) or 0))
        if not rows.is_finite() or rows < 0 or rows != int(rows):
            raise CountError(f"{self.column.name} adds up to no number of rows; correct count")
        return so_far._replace(rows=int(rows))


class _SumOfHashes(Measure):
    """A checksum: each row has one input, its hash, and those are added up."""

    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        return [sa.func.sum(next(inputs))]

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        return [sum(map(mul, map(int, next(inputs)), times))]


@dataclass(frozen=True)
class KeyChecksum(_SumOfHashes):
    """The sum of the keys' hashes. If SQL cannot hash them, `single_rows` adds that input.

    It is always the last measure, so a fetched row's last input is its key's hash.
    """

    key: Key

    def inputs(self, spelling: Spelling) -> list[Expression]:
        return [self.key.hash] if self.key.is_hashed_in_sql else []

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        keys = so_far.rows if self.key.is_unique else None
        return Measures(so_far.rows, keys, so_far.sums, int(next(values)), so_far.values)


@dataclass(frozen=True)
class RowChecksum(_SumOfHashes):
    """The sum of the rows' hashes. Equal sums clear the rows; unequal ones prove nothing."""

    spelling: Spelling
    # The key's fields come first, so that a row's values are tied to it.
    fields: Sequence[Field]
    key_parts: int
    # Each field's text in SQL, or None if either side has none. Python hashes those fields.
    texts: Sequence[str | Sized | None]
    # How many of the last fields are only fetched with their row, and say nothing of its likeness.
    carried: int = 0

    @cached_property
    def compared(self) -> Sequence[Field]:
        return self.fields[: len(self.fields) - self.carried]

    @cached_property
    def hashed_by_python(self) -> list[int]:
        return [place for place, text in enumerate(self.texts) if text is None]

    def values_of(self, cells: Sequence[Any]) -> tuple[Value, ...]:
        return tuple([field.value(cell) for field, cell in zip(self.compared, cells, strict=False)])

    def hashes(self, of_sql: Sequence[Any], columns: Sequence[Sequence[Any]]) -> list[int]:
        """Gives the hashes of whole rows, from SQL's and the columns that it could not hash."""
        fields = [self.fields[place] for place in self.hashed_by_python]
        tokens = [field.tokens(cells) for field, cells in zip(fields, columns, strict=True)]
        rows = zip(map(int, of_sql), *tokens, strict=True)
        written = map(marshal.dumps, rows, repeat(MARSHAL_FORMAT))
        digests = b"".join([blake2s(row).digest() for row in written])
        return [start for (start,) in START_OF_A_DIGEST.iter_unpack(digests)]

    @cached_property
    def _hash(self) -> Expression:
        texts = list(filter(None, self.texts))
        if not texts:
            return sa.literal_column("0")
        return sa.literal_column(hash_of_text(self.spelling, self.spelling.functions.row(texts)))

    def inputs(self, spelling: Spelling) -> list[Expression]:
        return [self._hash]

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        return Measures(so_far.rows, so_far.keys, so_far.sums, so_far.checksum, int(next(values)))


@dataclass(frozen=True)
class Sum(Measure):
    """A control total. For floats it also sums the absolute values, to bound the rounding error.

    That bound becomes the total's `slack`, together with what `within` allows for its values.
    """

    column: Column
    # Set if this side has floats and the other a decimal: that decimal's scale. Each float with
    # more digits may have been rounded by one step of it, so such floats are counted.
    scale: int | None = None
    # Only one of the two sides has it.
    within: Within | None = None

    def __post_init__(self) -> None:
        if self.column.kind not in (*NUMBERS, Kind.UNTYPED):
            raise CountError(
                f"{self.column.name} is of type {self.column.type_name}, which cannot be added up; "
                "take it out of sums, or cast it in a query"
            )

    @property
    def is_exact(self) -> bool:
        return self.column.kind in EXACT_NUMBERS

    def inputs(self, spelling: Spelling) -> list[Expression]:
        if self.is_exact:
            return [spelling.summand(self.column)]
        return [spelling.as_float(spelling.as_number(self.column))]

    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        amount = next(inputs)
        totals: list[Expression] = [sa.func.sum(amount)]
        if self._needs_size:
            totals.append(sa.func.sum(sa.func.abs(amount)))
        if self.scale is not None:
            steps = amount * sa.literal_column(f"1e{self.scale}")
            rest = sa.func.abs(steps - sa.func.floor(steps + sa.literal_column("5e-1")))
            is_between = rest > sa.func.abs(steps) * sa.literal_column(f"{self._noise:.0e}")
            totals.append(sa.func.sum(sa.case((is_between, 1), else_=0)))
        if self._needs_count:
            totals.append(sa.func.count(amount))
        return totals

    @property
    def _needs_size(self) -> bool:
        """Whether the absolute values are added up too."""
        return not self.is_exact or bool(self.within and self.within.is_a_share)

    @property
    def _needs_count(self) -> bool:
        return bool(self.within and not self.within.is_a_share)

    @property
    def _noise(self) -> float:
        """The relative error that a value may have only because it is stored as a float."""
        return 1e-7 if self.column.kind is Kind.FLOAT32 else 1e-15

    def _is_between_steps(self, amount: float) -> bool:
        steps = amount * 10.0 ** (self.scale or 0)
        return isfinite(steps) and abs(steps - floor(steps + 0.5)) > abs(steps) * self._noise

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        rows = zip(next(inputs), times, strict=True)
        filled = [(amount, copies) for amount, copies in rows if amount is not None]
        with localcontext(EXACT):
            totals = [sum(amount * copies for amount, copies in filled)]
            if self._needs_size:
                totals.append(sum(abs(amount) * copies for amount, copies in filled))
        if self.scale is not None:
            totals.append(
                sum(copies for amount, copies in filled if self._is_between_steps(amount))
            )
        if self._needs_count:
            totals.append(sum(copies for _, copies in filled))
        return totals

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        value = Decimal(str(next(values) or 0))
        size = Decimal(str(next(values) or 0) if self._needs_size else 0)
        if not (value.is_finite() and size.is_finite()):
            raise CountError(
                f"{self.column.name} cannot be added up, since a row has a word, NaN or infinity "
                "there; mend that row, or leave it out with where"
            )
        total = ControlTotal(value)
        if size and not self.is_exact:
            total = self._rounded(value, size, so_far.rows)
        if self.scale is not None:
            between = Decimal(int(next(values) or 0)).scaleb(-self.scale)
            total = total._replace(slack=total.slack + between)
        if self.within:
            extent = int(next(values) or 0) if self._needs_count else size
            total = total._replace(slack=total.slack + self.within.amount * extent)
        return so_far._replace(sums=(*so_far.sums, total))

    def _rounded(self, value: Decimal, size: Decimal, rows: int) -> ControlTotal:
        # Each addition, and storing each value, can be off by one rounding of the whole size.
        stored = FLOAT32_ERROR if self.column.kind is Kind.FLOAT32 else FLOAT_ERROR
        slack = size * ((rows + 1) * FLOAT_ERROR + stored)
        # Digits below the error are noise, and would differ from one count to the next.
        last_digit = Decimal(1).scaleb(slack.adjusted())
        rounded = value.quantize(last_digit, context=EXACT).normalize(EXACT)
        return ControlTotal(EXACT.add(rounded, Decimal(0)), slack + last_digit)
