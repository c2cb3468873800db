"""What measuring a check brings back, before any judgement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from itertools import zip_longest
from typing import NamedTuple

from rowcall.core.compare import Tolerance
from rowcall.core.results import Segment, Slot

# Python's default context would round a control total to 28 digits.
EXACT = Context(prec=MAX_PREC)


class ControlTotal(NamedTuple):
    """A control total. `slack` bounds its rounding error, and is 0 unless floats were added."""

    value: Decimal = Decimal(0)
    slack: Decimal = Decimal(0)

    def plus(self, other: "ControlTotal") -> "ControlTotal":
        return ControlTotal(EXACT.add(self.value, other.value), self.slack + other.slack)


class Measures(NamedTuple):
    """What was measured of some rows of one side. Measures of separate rows add up.

    `keys` is the number of distinct keys, if the check has a key.
    """

    rows: int = 0
    keys: int | None = None
    sums: tuple[ControlTotal, ...] = ()

    @property
    def repeats(self) -> int:
        return 0 if self.keys is None else self.rows - self.keys

    def plus(self, other: "Measures") -> "Measures":
        keys = None if self.keys is None else self.keys + (other.keys or 0)
        sums = zip_longest(self.sums, other.sums, fillvalue=ControlTotal())
        return Measures(self.rows + other.rows, keys, tuple(a.plus(b) for a, b in sums))


MeasuresBySlot = dict[Slot, dict[Segment, Measures]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Counted:
    """Both sides were measured, by day and segment."""

    at: datetime
    days: Sequence[date]
    slots: Sequence[Slot]
    source: MeasuresBySlot
    target: MeasuresBySlot
    nothing: Measures = field(default_factory=Measures)
    sum_columns: Sequence[str] = ()
    days_without_file: Mapping[date, str] = field(default_factory=dict)
    # On these days the sides agree once the target's days are cut this much later.
    shifts: Mapping[date, timedelta] = field(default_factory=dict)
    # False while other days of the same run could not be counted, or are yet to be.
    ends_errors: bool = True

    def pairs(self, slot: Slot) -> list[tuple[Measures, Measures]]:
        source, target = self.source.get(slot, {}), self.target.get(slot, {})
        return [(source.get(s, self.nothing), target.get(s, self.nothing)) for s in source | target]

    def rows_on(self, day: date) -> tuple[int, int]:
        pairs = self.pairs(Slot.of(day))
        return sum(source.rows for source, _ in pairs), sum(target.rows for _, target in pairs)


@dataclass(frozen=True, slots=True, kw_only=True)
class OneSided:
    """The table does not exist on the side whose count is None."""

    at: datetime
    days: Sequence[date]
    source: int | None
    target: int | None
    detail: str
    # Whether the other side was counted whole, and not only over these days.
    is_whole: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Uncounted:
    """A side could not be measured on these days, for the reason in `detail`."""

    at: datetime
    days: Sequence[date]
    detail: str
    connection_down: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Listed:
    """A pattern could list its tables, which ends any error of its own."""

    at: datetime
    days: Sequence[date] = ()


Measurement = Counted | OneSided | Uncounted | Listed


def sides_differ(source: Measures, target: Measures, tolerance: Tolerance) -> bool:
    return source != target and not (
        tolerance.covers(source.rows, target.rows)
        and tolerance.covers(source.keys or 0, target.keys or 0)
        and all(sum_passes(a, b, tolerance) for a, b in zip(source.sums, target.sums, strict=True))
    )


def sum_passes(source: ControlTotal, target: ControlTotal, tolerance: Tolerance) -> bool:
    allowed = tolerance.share * abs(Fraction(source.value)) + Fraction(source.slack + target.slack)
    return abs(Fraction(target.value) - Fraction(source.value)) <= allowed
