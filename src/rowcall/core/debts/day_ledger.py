"""The ledger of a day whose keys are not listed, so that it is one debt."""

from collections.abc import Collection
from functools import cached_property

from rowcall.core.debts import day_debt, unproved
from rowcall.core.debts.count import Count
from rowcall.core.debts.ledger import Balance, Doubt, Ledger
from rowcall.core.model.results import Segment
from rowcall.core.model.snapshot import Snapshot, Unproved


class DayLedger(Ledger):
    def __init__(self, count: Count, owing: Collection[Segment]) -> None:
        super().__init__(count, owing)
        self._debt = day_debt.carried_over(count)
        self._is_due = self._debt.due <= count.at
        self._weight = day_debt.weight(count, owing)

    def balance(self, segment: Segment, judged_with: Collection[Segment]) -> Balance:
        count = self._count
        waived = count.waived_gap
        return Balance(
            is_due=self._is_due,
            under_way=0 if self._is_due else day_debt.weight(count, [segment]),
            due_at=None if self._is_due else self._debt.due,
            doubt=self._doubt_of_day,
            unproved=self._lasting_unproved,
            is_as_waived=waived is not None and waived.equals(count.sides.gap),
            has_other_rows=self._has_other_checksums,
        )

    def under_way(self, waived: Collection[Segment]) -> int:
        left = [segment for segment in self._owing if segment not in waived]
        return day_debt.weight(self._count, left) if left and not self._is_due else 0

    def snapshot(self, waived: Collection[Segment], *, has_failed: bool) -> Snapshot:
        return super().snapshot(waived, has_failed=has_failed)._replace(day_debt=self._debt)

    @cached_property
    def _doubt_of_day(self) -> Doubt | None:
        doubt = self._doubt(self._weight, self._weight, lacks_rows=self._debt.lacks_rows)
        differences = self._count.differences
        may_be_more = differences is not None and not differences.is_exact
        return doubt or (Doubt.NO_PROOF if may_be_more else None)

    @cached_property
    def _unproved_tonight(self) -> Unproved | None:
        is_too_many = self._debt.is_unproved and not self._is_due and self._weight > self._allowed
        return unproved.with_tonight(self._count, []) if is_too_many else None
