"""What two counts say about each other."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from numbers import Integral, Real
from typing import Any


class Status(StrEnum):
    MATCH = "match"
    WITHIN_TOLERANCE = "within_tolerance"
    MISMATCH = "mismatch"
    ONLY_IN_SOURCE = "only_in_source"
    ONLY_IN_TARGET = "only_in_target"
    ERROR = "error"


def classify(source: int | None, target: int | None, allowance: Fraction | float) -> Status:
    """Gives two counts their status. `allowance` is in rows, and None is a missing table."""
    if target is None:
        return Status.ONLY_IN_SOURCE
    if source is None:
        return Status.ONLY_IN_TARGET
    if source == target:
        return Status.MATCH
    if source > 0 and abs(target - source) <= allowance:
        return Status.WITHIN_TOLERANCE
    return Status.MISMATCH


@dataclass(frozen=True, slots=True)
class Tolerance:
    """A difference passes when it is within `rows`, or within `share` of the source."""

    rows: int = 0
    share: Fraction = Fraction(0)

    def allowance(self, source: int) -> Fraction:
        return max(Fraction(self.rows), self.share * source)

    def status(self, source: int, target: int) -> Status:
        # An empty target gets no allowance, however small the source is.
        return classify(
            source, target, self.allowance(source) if target and target != source else 0
        )

    def covers(self, source: int, target: int) -> bool:
        return self.status(source, target) is not Status.MISMATCH

    def __str__(self) -> str:
        parts = [f"{self.rows} rows"] if self.rows else []
        if self.share:
            parts.append(f"{float(self.share * 100):g}%")
        return " or ".join(parts) or "0"


def compare_row_counts(
    source: Mapping[str, int], target: Mapping[str, int], tolerance: float
) -> list[dict[str, Any]]:
    """Compare row counts by table name. `tolerance` is a share of the source: 0.01 is 1%."""
    share = _exact_share(tolerance)
    source = _checked(source)
    target = _checked(target)
    return [
        _compare(table, source.get(table), target.get(table), share)
        for table in sorted(source.keys() | target.keys())
    ]


def _compare(
    table: str, source: int | None, target: int | None, share: Fraction | float
) -> dict[str, Any]:
    return {
        "table": table,
        "source": source,
        "target": target,
        "delta": None if source is None or target is None else target - source,
        "status": classify(source, target, share * source if source else 0).value,
    }


def _exact_share(tolerance: object) -> Fraction | float:
    is_number = isinstance(tolerance, Real | Decimal) and not isinstance(tolerance, bool)
    if not is_number or not float(tolerance) >= 0:  # type: ignore[arg-type]
        raise ValueError(f"tolerance must be a number of 0 or more, not {tolerance!r}")
    # Through its decimal text, 0.29 is 29/100 and not the float just below that.
    return math.inf if tolerance == math.inf else Fraction(str(tolerance))


def _checked(counts: Mapping[str, object]) -> dict[str, int]:
    return {table: as_count(table, count) for table, count in counts.items()}


def as_count(what: str, count: object) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 0:
        raise ValueError(f"The count of {what} must be an integer of 0 or more, not {count!r}")
    return int(count)
