"""Adds up a day's debts: whether they are due, and whether the day may be ok meanwhile."""

from collections.abc import Collection
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from rowcall.core.debts import unproved
from rowcall.core.debts.count import Count
from rowcall.core.model.results import Segment
from rowcall.core.model.snapshot import Snapshot, Unproved


class Doubt(Enum):
    """Why a day cannot be ok while its debts are not due."""

    ROWS_MISSING = auto()
    NO_PROOF = auto()
    OVER_HALF = auto()


class Balance(NamedTuple):
    """What one segment owes."""

    is_due: bool
    # The rows that are not due, and the first of their deadlines.
    under_way: int
    due_at: datetime | None
    doubt: Doubt | None
    # Set if this count has unproved keys, as the nights before it had.
    unproved: Unproved | None
    # Whether all that is due was waived, and all that was waived is still there.
    is_as_waived: bool
    # Whether it is known to differ in other rows than were waived, whatever its figures say.
    has_other_rows: bool
    # If nothing but missing rows is due in it: how many such rows the whole day has.
    lost_rows: int = 0


class Ledger:
    def __init__(self, count: Count, owing: Collection[Segment]) -> None:
        self._count = count
        self._owing = owing
        self._allowed = count.rules.allow_under_way.allowance(count.sides.source.rows)

    def balance(self, segment: Segment, judged_with: Collection[Segment]) -> Balance:
        """`judged_with` has the segments that share its tolerance, itself among them."""
        raise NotImplementedError

    def under_way(self, waived: Collection[Segment]) -> int:
        """Gives the rows of the whole day that are not due, once these segments are waived."""
        raise NotImplementedError

    def snapshot(self, waived: Collection[Segment], *, has_failed: bool) -> Snapshot:
        """Gives what the next count starts from, once these segments are waived."""
        count = self._count
        waived_gap = None if has_failed else count.waived_gap
        if all(segment in waived for segment in self._owing):
            waived_gap = count.sides.gap
        nights = self._unproved_tonight or unproved.without_tonight(count)
        return Snapshot(count.at, count.sides, waived_gap=waived_gap, unproved=nights)

    @property
    def _unproved_tonight(self) -> Unproved | None:
        raise NotImplementedError

    @property
    def _has_other_checksums(self) -> bool:
        """Whether the checksums show other rows to differ than those that were waived."""
        waived = self._count.waived_gap
        return waived is not None and not waived.has_checksums_of(self._count.sides.gap)

    @property
    def _lasting_unproved(self) -> Unproved | None:
        nights = self._unproved_tonight
        return nights if nights and nights.has_lasted else None

    def _doubt(self, rows: int, without_proof: int, *, lacks_rows: bool) -> Doubt | None:
        # Rows may be missing only from a table that has no day's load to wait for.
        if lacks_rows and self._count.load_deadline:
            return Doubt.ROWS_MISSING
        if without_proof > self._allowed:
            return Doubt.NO_PROOF
        if rows > self._count.sides.source.rows / 2 + self._allowed:
            return Doubt.OVER_HALF
        return None
