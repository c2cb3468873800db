"""A count beside the one before it: what has moved, and when a difference could be due."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from rowcall.core.model.differences import Differences
from rowcall.core.model.measurements import Counted
from rowcall.core.model.movement import Movement, Sides, a_few_of
from rowcall.core.model.results import HISTORY, TOTAL, Slot
from rowcall.core.model.rules import Rules
from rowcall.core.model.state import Look

# For how many days in a row a target may keep catching up without being seen to agree, before that
# is an error. A business day gets longer than a whole table, since its rows come to rest.
DAYS_FOR_A_TABLE, DAYS_FOR_A_DAY = 3, 7


@dataclass(frozen=True)
class Sighting:
    """One day, or one slot without a date, as just counted and as last looked at."""

    rules: Rules
    slot: Slot
    counted: Counted
    before: Look | None
    has_failed: bool

    @property
    def at(self) -> datetime:
        return self.counted.at

    @cached_property
    def sides(self) -> Sides:
        return self.counted.sides(self.slot)

    @property
    def differences(self) -> Differences:
        return self.counted.differences.get(self.slot, Differences(listed=None))

    @cached_property
    def moved(self) -> Movement | None:
        """How the sides have changed since they were last compared; None at the first count."""
        before, in_history = self.before, self.counted.movements.get(self.slot)
        if not before:
            return in_history
        # History may have seen the day agree since its last result.
        if in_history and in_history.since > before.at and not (before.waived or before.due):
            return in_history
        return Movement.between(before.at, before.sides, self.sides)

    @property
    def is_open(self) -> bool:
        """Whether it is the part of a running day that is older than `max_lag`."""
        return self.slot.day in self.counted.open_until

    @cached_property
    def with_its_day(self) -> datetime | None:
        """When the slot's own rows are due. A whole table and undated rows have no such time."""
        if self.is_open:
            return self.at
        if self.slot.day:
            return self.rules.calendar.end_of(self.slot.day) + self.rules.grace
        return self.at if self.slot == HISTORY else None

    @cached_property
    def as_a_change(self) -> datetime:
        """When a difference is due if it is taken for a later change of the source."""
        return self.rules.deadline_from(self.at)

    @property
    def at_first_sight(self) -> datetime:
        """When a difference is due of which nothing is known."""
        return self.as_a_change if self.rules.grace and not self.has_failed else self.at

    @property
    def as_a_loss(self) -> datetime:
        """When a difference is due if it is taken for a loss.

        That is at once, unless the day's load has yet to be seen complete.
        """
        is_loading = self.before and self.before.due
        return (self.with_its_day if is_loading else None) or self.at

    @cached_property
    def is_wiped(self) -> bool:
        """Whether a side is empty altogether, which no lag explains."""
        source, target = self.sides.source.rows, self.sides.target.rows
        if self.slot == TOTAL:
            return bool(source) != bool(target)
        counted = self.counted
        are_recent_days = self.slot.day and len(counted.days) > 1 and not counted.is_of_history
        return (
            bool(are_recent_days)
            and not source
            and target > a_few_of(0)
            and not any(counted.source.get(Slot.of(day)) for day in counted.days)
        )

    @property
    def outside_since(self) -> datetime:
        """Since when the sides have been outside tolerance with no sign that changes arrive."""
        return (self.before and self.before.outside_since) or self.at

    def is_endless(self, due: datetime) -> bool:
        """Tells whether a clock has started again for too long to tell lag from a lasting fault."""
        has_restarted = due > max(self.at, self.rules.deadline_from(self.outside_since))
        days = (self.day_of(self.at) - self.day_of(self.outside_since)).days + 1
        return has_restarted and days >= (DAYS_FOR_A_DAY if self.slot.day else DAYS_FOR_A_TABLE)

    @property
    def day_end(self) -> datetime:
        """When its day ended; of a slot without a date, the last closed day."""
        calendar = self.rules.calendar
        return calendar.end_of(self.slot.day or calendar.last_closed(self.at))

    def day_of(self, moment: datetime) -> date:
        return self.rules.calendar.day_of(moment)
