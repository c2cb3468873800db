"""What counting a check brings back, before any judgement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from itertools import zip_longest
from typing import NamedTuple

from rowcall.core.results import Slot

# Python's default context would round a control total to 28 digits.
EXACT = Context(prec=MAX_PREC)

Segment = tuple[tuple[str, str | None], ...]
UNSPLIT: Segment = ()


class ControlTotal(NamedTuple):
    """A control total. `slack` bounds its rounding error, and is 0 unless floats were added."""

    value: Decimal = Decimal(0)
    slack: Decimal = Decimal(0)

    def plus(self, other: "ControlTotal") -> "ControlTotal":
        return ControlTotal(EXACT.add(self.value, other.value), self.slack + other.slack)


class Measures(NamedTuple):
    """One side's count. `keys` is the number of distinct keys, if the check has a key."""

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Uncounted:
    at: datetime
    days: Sequence[date]
    detail: str
    connection_down: str | None = None


Outcome = Counted | OneSided | Uncounted
