"""What one count saw of one day, and what the target then owed. Rows are known by hashes alone."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.model.movement import Sides, Totals

# A day that has unproved keys on so many nights in a row is at best a warning.
NIGHTS_WITHOUT_PROOF = 3


class Owed(NamedTuple):
    """A row that the source was seen to have, or its absence, and when the target must show it."""

    row: int
    seen_at: datetime
    changed_at: datetime | None
    due: datetime


class Debt(NamedTuple):
    """A key that differs."""

    # The oldest comes first. There are several if the source has changed while the debt stood.
    owed: tuple[Owed, ...]
    # What each side had at this count, and how they differed.
    source: int
    target: int
    gap: int
    # By differing column, the target's value.
    cells: Mapping[str, int] = {}
    # While the target lacks the key: the hash by which the source can be asked for it.
    locator: int | None = None
    is_unproved: bool = False
    # Whether it differs just as when it was accepted, or when logged drops explained it.
    is_waived: bool = False

    @property
    def due(self) -> datetime:
        return min(version.due for version in self.owed)

    def is_awaited_at(self, moment: datetime) -> bool:
        return self.due > moment and not self.is_waived


class DayDebt(NamedTuple):
    """The one debt of a day whose keys are not listed."""

    due: datetime
    opened_with: Sides
    lacks_rows: bool
    is_unproved: bool = False


class Unproved(NamedTuple):
    """The nights in a row on which a day has had unproved keys."""

    nights: int
    last_night: date
    # The columns that differed each time, and those of them whose target value never changed.
    columns: tuple[str, ...] = ()
    stuck_columns: tuple[str, ...] = ()

    @property
    def has_lasted(self) -> bool:
        return self.nights >= NIGHTS_WITHOUT_PROOF


class Snapshot(NamedTuple):
    at: datetime
    sides: Sides
    # By the hash of each key. A day has these or `day_debt`, never both.
    debts: Mapping[int, Debt] = {}
    day_debt: DayDebt | None = None
    # The gap between the sides' totals that was accepted, or that logged drops explained.
    waived_gap: Totals | None = None
    unproved: Unproved | None = None
    # While it is not ok: the rows that both sides had before, if they were more. Once it is purged:
    # the rows that the target may come to have.
    earlier_rows: int = 0
    # Past `retention`, `sides` leaves out what the source has purged. This is then the whole day:
    # what the target should have, and what it has.
    held: Sides | None = None
    # While the target is not as it should be: what it had before. That owes nothing to the source
    # or the key, so it outlasts an edit of them.
    had: Totals | None = None
    # Past `retention`: whether the day is right once the target has what `held` expects.
    is_verifiable: bool = False
    # Past `retention`: whether the target was found not to have that.
    shows_a_fault: bool = False
    # Past `retention`: what the target should have had before differences were accepted.
    before_acceptance: Totals | None = None
    # Whether a release that hashed keys and rows in another way has counted it.
    has_former_hashes: bool = False

    @property
    def whole(self) -> Sides:
        """The day with its purged rows, if it has any."""
        return self.held or self.sides

    @property
    def remembers_more(self) -> bool:
        """Whether it holds more than totals, so that no later look of history can replace it."""
        return bool(self.has_debts or self.earlier_rows or self.held)

    @property
    def has_debts(self) -> bool:
        return bool(self.debts or self.day_debt)

    @property
    def due_keys(self) -> list[int]:
        return [key for key, debt in self.debts.items() if debt.due <= self.at]

    @property
    def awaited_rows(self) -> set[int]:
        """The locators of the missing rows that are not due."""
        waiting = (debt for debt in self.debts.values() if debt.is_awaited_at(self.at))
        return {debt.locator for debt in waiting if debt.locator is not None}

    def without(self, rows: Sides) -> "Snapshot":
        """Gives the snapshot as if these rows had never been among its own."""
        debt = self.day_debt
        debt = debt and debt._replace(opened_with=debt.opened_with.minus(rows))
        return self._replace(sides=self.sides.minus(rows), day_debt=debt)

    def waiving(self, keys: Iterable[int]) -> "Snapshot":
        waived = {key: self.debts[key]._replace(is_waived=True) for key in keys}
        return self._replace(debts={**self.debts, **waived})
