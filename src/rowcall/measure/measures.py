"""What can be measured of a dataset's rows. Each measure gives its SQL, and reads its value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import EXACT_NUMBERS, NUMBERS, Column, Kind
from rowcall.core.measures import EXACT, ControlTotal, Measures
from rowcall.errors import CountError
from rowcall.measure.keys import Key

FLOAT_ERROR, FLOAT32_ERROR = Decimal(2) ** -53, Decimal(2) ** -24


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
        """Takes its own aggregates' values from `values`, and adds itself to `so_far`."""
        raise NotImplementedError


class RowCount(Measure):
    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        return [sa.func.count()]

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        return [sum(times)]

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        return so_far._replace(rows=int(next(values)))


@dataclass(frozen=True)
class KeyChecksum(Measure):
    """The sum of the keys' hashes. Where Python hashes them, it appends that input itself."""

    key: Key

    def inputs(self, spelling: Spelling) -> list[Expression]:
        return [self.key.hash()] if self.key.is_hashed_in_sql else []

    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        return [sa.func.sum(next(inputs))]

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        return [sum(int(hashed) * n for hashed, n in zip(next(inputs), times, strict=True))]

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        keys = so_far.rows if self.key.is_unique else None
        return so_far._replace(keys=keys, checksum=int(next(values)))


@dataclass(frozen=True)
class Sum(Measure):
    """A control total. Floats bring the sum of their sizes too, which bounds the rounding error."""

    column: Column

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
        return [spelling.as_float(spelling.column(self.column))]

    def aggregates(self, inputs: Iterator[Expression]) -> list[Expression]:
        amount = next(inputs)
        return [sa.func.sum(amount), *([] if self.is_exact else [sa.func.sum(sa.func.abs(amount))])]

    def add_up(self, inputs: Iterator[Sequence[Any]], times: Sequence[int]) -> list[Any]:
        with localcontext(EXACT):
            amounts = [amount * n for amount, n in zip(next(inputs), times, strict=True) if amount]
            return [sum(amounts), *([] if self.is_exact else [sum(map(abs, amounts))])]

    def read(self, values: Iterator[Any], so_far: Measures) -> Measures:
        value = Decimal(str(next(values) or 0))
        size = Decimal(0 if self.is_exact else str(next(values) or 0))
        if not (value.is_finite() and size.is_finite()):
            name = self.column.name
            raise CountError(f"{name} adds up to {value}; leave such rows out with where")
        total = self._rounded(value, size, so_far.rows) if size else ControlTotal(value)
        return so_far._replace(sums=(*so_far.sums, total))

    def _rounded(self, value: Decimal, size: Decimal, rows: int) -> ControlTotal:
        # Each addition, and storing each value, can be off by one rounding of the whole size.
        stored = FLOAT32_ERROR if self.column.kind is Kind.FLOAT32 else FLOAT_ERROR
        slack = size * ((rows + 1) * FLOAT_ERROR + stored)
        # Digits below the error are noise, and would differ from one count to the next.
        last_digit = Decimal(1).scaleb(slack.adjusted())
        rounded = value.quantize(last_digit, context=EXACT).normalize(EXACT)
        return ControlTotal(EXACT.add(rounded, Decimal(0)), slack + last_digit)
