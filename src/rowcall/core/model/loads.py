"""What a pipeline says of its own runs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.model.compare import Tolerance


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    table: str
    business_date: date
    rows_in: int = 0
    rows_out: int = 0
    reasons: Mapping[str, int] = field(default_factory=dict)
    batch: str | None = None
    error: str | None = None
    logged_at: datetime
    superseded: bool = False

    @property
    def dropped(self) -> int:
        return self.rows_in - self.rows_out

    @property
    def line(self) -> str:
        counts = f"in: {self.rows_in} out: {self.rows_out} dropped: {self.dropped}"
        return f"{self.business_date} {counts}"

    def flag(self, allow_dropped: Tolerance) -> str | None:
        """Says why a person should look at this run, if anything is odd about it."""
        if self.error:
            return f"failed: {self.error}"
        if self.dropped < 0:
            return f"wrote {-self.dropped:,} more rows than it read"
        if self.rows_in == 0:
            return "empty: it read no rows"
        if sum(self.reasons.values()) > self.dropped:
            return f"dropped {Drops(self.dropped, self.reasons)}, which does not add up"
        if not allow_dropped.covers(self.rows_in, self.rows_out):
            return f"dropped {Drops(self.dropped, self.reasons)}, more than allow_dropped"
        return None


class Drops(NamedTuple):
    rows: int
    reasons: Mapping[str, int]

    def __str__(self) -> str:
        parts = [f"{rows:,} {reason}" for reason, rows in self.reasons.items()]
        unnamed = self.rows - sum(self.reasons.values())
        if parts and unnamed > 0:
            parts.append(f"{unnamed:,} without a reason")
        return f"{self.rows:,} ({', '.join(parts)})" if parts else f"{self.rows:,}"


def drops_of(loads: Iterable[Load]) -> Drops | None:
    """Adds up what one day's batches dropped. A run that failed explains nothing."""
    counted = [load for load in loads if not load.superseded and not load.error]
    reasons: Counter[str] = Counter()
    for load in counted:
        reasons.update(load.reasons)
    rows = sum(load.dropped for load in counted)
    return Drops(rows, reasons) if rows > 0 else None
