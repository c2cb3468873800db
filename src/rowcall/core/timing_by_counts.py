"""When a difference is due if its keys are not listed: the whole day has one clock."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cached_property

from rowcall.core.model.measures import Measures, sums_pass
from rowcall.core.model.results import HISTORY
from rowcall.core.sighting import Sighting
from rowcall.core.wait import Wait


@dataclass(frozen=True)
class TimingByCounts:
    seen: Sighting

    @cached_property
    def wait(self) -> Wait:
        seen = self.seen
        before, moved, surplus = seen.before, seen.moved, seen.sides.surplus
        is_as_waived = None
        if before and before.waived:
            is_as_waived = before.waived.equals(seen.sides.gap)
        due = seen.at if is_as_waived else self._due_by_counts()
        gap = seen.sides.gap.measures
        if seen.slot != HISTORY and not gap.values and (is_as_waived or not gap.checksum):
            # Counts are waived segment by segment, which their results tell better.
            is_as_waived = None
        earlier_surplus = max(0, before.sides.surplus) if before else 0
        deleted = -moved.source_growth if moved and moved.source_growth is not None else None
        if self._are_all_under_way and due > seen.at:
            return Wait(due, seen.differences.keys, keeps_up=not (before and before.waived))
        return Wait(
            due,
            explains_surplus=deleted is not None and 0 < surplus <= earlier_surplus + deleted,
            is_endless=seen.is_endless(due),
            is_as_waived=is_as_waived,
        )

    @property
    def _are_all_under_way(self) -> bool:
        """Whether only updates differ, which the updated_column dates after the day's end."""
        seen, found = self.seen, self.seen.differences
        only_updates = found.is_exact and found.keys == found.changes_in(found.changes).rows
        return only_updates and bool(found.changed_since and found.changed_since >= seen.day_end)

    def _due_by_counts(self) -> datetime:
        """Gives when the difference is due, from how each side has moved since the last look."""
        seen = self.seen
        before, moved, surplus = seen.before, seen.moved, seen.sides.surplus
        if seen.is_wiped:
            return seen.with_its_day or seen.at
        is_lacking = surplus < 0 or seen.differences.has_missing
        if seen.is_open:
            # Its counts move all the time, so they can time nothing but the rows that it lacks.
            return seen.at if is_lacking else seen.day_end + seen.rules.grace
        if before and before.due:
            if self.has_caught_up:
                return self._due_of_changes or seen.as_a_change
            if is_lacking or seen.has_failed or not seen.rules.grace:
                return before.due
            # Only missing rows are due with their day. What is left may be a later change.
            return max(before.due, seen.rules.deadline_from(seen.outside_since))
        if moved is None:
            own_rows = seen.with_its_day if is_lacking else None
            return own_rows or self._due_of_changes or seen.at_first_sight
        if not moved.source:
            # Changes may have cancelled out in the source: a row that came and went, or two that
            # changed segments. Only missing rows and wrong totals are taken for the target's doing.
            source, target = (side.measures for side in seen.sides)
            is_spoilt = not surplus and not sums_pass(source, target, seen.rules.sums_share)
            is_spoilt |= bool(seen.differences.changes)
            return seen.at if is_lacking or is_spoilt else seen.at_first_sight
        if is_lacking and not moved.source_keys:
            return seen.at
        # A changed source excuses the earlier or the tolerated difference, plus its own growth.
        borne = max(
            Fraction(abs(before.sides.surplus) if before else 0),
            seen.rules.tolerance.allowance(seen.sides.source.rows),
        )
        is_excused = moved.source_growth is None or abs(surplus) <= borne + abs(moved.source_growth)
        return (self._due_of_changes or seen.as_a_change) if is_excused else seen.at

    @property
    def _due_of_changes(self) -> datetime | None:
        """When the first of the changed rows is due, if the updated_column tells."""
        seen, since = self.seen, self.seen.differences.changed_since
        return since and seen.rules.deadline_of_changes_on(seen.day_of(min(since, seen.at)))

    @cached_property
    def has_caught_up(self) -> bool:
        """Whether the source's movement since the last look explains all that differs now.

        Counts cannot show that a failure was mended, so only agreement ends one.
        """
        seen = self.seen
        before, moved, surplus = seen.before, seen.moved, seen.sides.surplus
        if not before or not moved or not moved.source or not moved.target or seen.has_failed:
            return False
        since = seen.differences.changed_since
        # Rows change without a trace in the counts, so only their times can show that they are new.
        if seen.differences.changes and not (since and since > before.at):
            return False
        gap, growth = seen.sides.gap, moved.source_growth or 0
        # Other rows may make the same gap in a count, but hardly in a total or a checksum.
        is_telling = not gap.measures._replace(rows=0).equals(Measures())
        if is_telling and gap.equals(before.sides.gap):
            return False
        return min(0, growth) <= -surplus <= max(0, growth)
