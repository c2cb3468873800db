"""When a difference is due: a later change of the source gets time to arrive, and a loss none."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

from rowcall.core.differences import Differences, DifferingKey
from rowcall.core.measurements import Counted
from rowcall.core.measures import EXACT, Measures, digest, sides_differ, sums_pass, total
from rowcall.core.movement import Movement, Sides, a_few_of
from rowcall.core.results import HISTORY, TOTAL, Segment, Slot, Verdict
from rowcall.core.rules import Rules
from rowcall.core.state import KeyClock, Look

# For so many days in a row, counts may keep catching up without agreeing. A day has longer, since
# its rows come to rest.
DAYS_FOR_A_TABLE, DAYS_FOR_A_DAY = 3, 7
# Changes that were seen to arrive vouch for this many times their number.
VOUCHED_FOR = 3


class Wait(NamedTuple):
    """What time says about the difference of some segments."""

    due: datetime
    # The number of keys that are not due yet, if the keys were listed.
    under_way: int = 0
    # Whether these are all later changes, and there is evidence that such changes arrive.
    keeps_up: bool = False
    # Whether a surplus of the target is known to be no repeated load, or has been timed as one.
    explains_surplus: bool = False
    # Whether its counts have been catching up for too long to tell that from a lasting loss.
    is_endless: bool = False
    # Whether it is the very difference that was waived; None if only its result can tell.
    is_as_waived: bool | None = None


@dataclass(frozen=True)
class Lateness:
    """Times the differences of one closed day, or of a slot without a date, against its last look.

    Where the differing keys are listed, each has a clock of its own. Else the day has one.
    """

    rules: Rules
    slot: Slot
    counted: Counted
    before: Look | None
    has_failed: bool

    def wait(self, segments: Collection[Segment]) -> Wait:
        if self._clocks is None or self._is_wiped:
            return self._wait_by_counts
        return self._wait_by_keys(segments, self._clocks)

    def next_look(self, waits: Sequence[Wait], verdict: Verdict) -> Look:
        """Gives what to remember, after the day has got this verdict with these differences."""
        before, waived = self.before, None
        is_open = bool(waits) and not verdict.is_settled
        if waits and verdict is not Verdict.FAILED:
            is_waived_now = verdict.is_settled and not all(wait.keeps_up for wait in waits)
            waived = self._sides.gap if is_waived_now else before and before.waived
        due = self._at if verdict is Verdict.FAILED else min((w.due for w in waits), default=None)
        return Look(
            self._at,
            self._sides,
            # Keys within tolerance are not worth their room in the audit.
            self._clocks if waits else None,
            due=due if is_open else None,
            outside_since=self._outside_since if is_open and self._clocks is None else None,
            waived=waived,
            is_awaited=any(wait.under_way for wait in waits),
        )

    # What both ways of timing need

    @property
    def _at(self) -> datetime:
        return self.counted.at

    @cached_property
    def _sides(self) -> Sides:
        return self.counted.sides(self.slot)

    @property
    def _differences(self) -> Differences:
        return self.counted.differences.get(self.slot, Differences(listed=None))

    @cached_property
    def _moved(self) -> Movement | None:
        """How the sides have changed since they were last compared; None at the first count."""
        before, of_piece = self.before, self.counted.movements.get(self.slot)
        if not before:
            return of_piece
        own = Movement.between(before.at, before.sides, self._sides)
        has_agreed_since = of_piece and of_piece.since > before.at and not before.waived
        if not of_piece or not has_agreed_since or before.due:
            return own
        return of_piece if self._sides.source.measures.checksum is not None else of_piece.or_(own)

    @cached_property
    def _with_its_day(self) -> datetime | None:
        """When the slot's own rows are due. A whole table and undated rows have no such time."""
        if self.slot.day:
            return self.rules.calendar.end_of(self.slot.day) + self.rules.grace
        return self._at if self.slot == HISTORY else None

    @cached_property
    def _as_a_change(self) -> datetime:
        return self.rules.deadline_from(self._at)

    @property
    def _at_first_sight(self) -> datetime:
        """When a difference is due of which nothing is known."""
        return self._as_a_change if self.rules.grace and not self.has_failed else self._at

    @property
    def _as_a_loss(self) -> datetime:
        """A loss is due at once, unless the day's load has yet to be seen complete."""
        is_loading = self.before and self.before.due
        return (self._with_its_day if is_loading else None) or self._at

    @cached_property
    def _is_wiped(self) -> bool:
        """Whether a side is empty altogether, which no lag explains."""
        source, target = self._sides.source.rows, self._sides.target.rows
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

    # By counts

    @cached_property
    def _wait_by_counts(self) -> Wait:
        before, moved, surplus = self.before, self._moved, self._sides.surplus
        is_as_waived = None
        if before and before.waived:
            is_as_waived = before.waived.equals(self._sides.gap)
        due = self._at if is_as_waived else self._due_by_counts()
        if self.slot != HISTORY and (is_as_waived or not self._sides.gap.measures.checksum):
            # Counts are waived segment by segment, which their results tell better.
            is_as_waived = None
        earlier_surplus = max(0, before.sides.surplus) if before else 0
        deleted = -moved.source_growth if moved and moved.source_growth is not None else None
        has_restarted = due > self.rules.deadline_from(self._outside_since)
        days_outside = (self._day_of(self._at) - self._day_of(self._outside_since)).days + 1
        most_days = DAYS_FOR_A_DAY if self.slot.day else DAYS_FOR_A_TABLE
        return Wait(
            due,
            explains_surplus=deleted is not None and 0 < surplus <= earlier_surplus + deleted,
            is_endless=has_restarted and due > self._at and days_outside >= most_days,
            is_as_waived=is_as_waived,
        )

    @property
    def _outside_since(self) -> datetime:
        return (self.before and self.before.outside_since) or self._at

    def _day_of(self, moment: datetime) -> date:
        return self.rules.calendar.day_of(moment)

    def _due_by_counts(self) -> datetime:
        before, moved, surplus = self.before, self._moved, self._sides.surplus
        if self._is_wiped:
            return self._with_its_day or self._at
        if before and before.due:
            return self._as_a_change if self._has_caught_up else before.due
        is_lacking = surplus < 0 or self._differences.has_missing
        if moved is None:
            return (self._with_its_day if is_lacking else None) or self._at_first_sight
        if not moved.source:
            # Changes may have cancelled out in the source: a row that came and went, or two that
            # changed segments. Only missing rows and wrong totals are taken for the target's doing.
            source, target = (side.measures for side in self._sides)
            is_spoilt = not surplus and not sums_pass(source, target, self.rules.sums_share)
            return self._at if is_lacking or is_spoilt else self._at_first_sight
        if is_lacking and not moved.source_keys:
            return self._at
        borne = max(
            Fraction(abs(before.sides.surplus) if before else 0),
            self.rules.tolerance.allowance(self._sides.source.rows),
        )
        is_excused = moved.source_growth is None or abs(surplus) <= borne + abs(moved.source_growth)
        return self._as_a_change if is_excused else self._at

    @cached_property
    def _has_caught_up(self) -> bool:
        """Whether the source's movement since the last look explains all that differs now.

        Counts cannot show that a failure was mended, so only agreement ends one.
        """
        before, moved, surplus = self.before, self._moved, self._sides.surplus
        if not before or not moved or not moved.source or not moved.target or self.has_failed:
            return False
        gap, growth = self._sides.gap, moved.source_growth or 0
        # Other rows may make the same gap in a count, but hardly in a total or a checksum.
        is_telling = not gap.measures._replace(rows=0).equals(Measures())
        if is_telling and gap.equals(before.sides.gap):
            return False
        return min(0, growth) <= -surplus <= max(0, growth)

    # By keys

    @cached_property
    def _clocks(self) -> dict[int, KeyClock] | None:
        listed = self._differences.listed
        return None if listed is None else {key.hash: self._clock(key) for key in listed}

    @property
    def _earlier_clocks(self) -> Mapping[int, KeyClock]:
        return (self.before and self.before.clocks) or {}

    def _clock(self, key: DifferingKey) -> KeyClock:
        """Keeps a key's clock running, unless the target has taken a newer version of its row."""
        versions = _version(key.source, key.changed_at), _version(key.target, key.copied_at)
        gap, old = _gap(key), self._earlier_clocks.get(key.hash)
        if not old or key.is_repeated or (old.source != versions[0] and old.target != versions[1]):
            due, is_later = self._due_of(key)
        elif _has_arrived(old, *versions):
            # It has come with a value that the source had before the last look.
            changed_at = key.changed_at and min(key.changed_at, self._at)
            due, is_later = self._due_by(changed_at) if changed_at else (self._at_first_sight, True)
        else:
            return KeyClock(old.due, old.is_later, *versions, gap)
        return KeyClock(max(due, self._at), is_later, *versions, gap)

    def _due_of(self, key: DifferingKey) -> tuple[datetime, bool]:
        """Times a key that differs for the first time, and says if it is a later change."""
        before, moved = self.before, self._moved
        if key.is_repeated:
            return self._at, False
        if key.is_missing and moved is None and self._with_its_day:
            return self._own_row_due(key, self._with_its_day), False
        if before and before.due and before.clocks is None and not self._has_caught_up:
            # It may be one of those that were too many to list.
            if key.is_missing or not key.changed_at:
                return before.due, False
        elif key.is_missing and moved and not moved.source_keys:
            return self._as_a_loss, False
        if changed_at := self._time_of_change(key):
            return self._due_by(changed_at)
        if moved is None:
            return self._at_first_sight, True
        if not moved.source:
            # A row may have come and gone in the source, or have gone to another segment and back.
            source, target = total(key.source.values()), total(key.target.values())
            is_spoilt = key.is_missing or (
                key.source and not sums_pass(source, target, Fraction(0))
            )
            return (self._as_a_loss if is_spoilt else self._at_first_sight), False
        if key.is_missing and self._perhaps_lost:
            # The movement of a month is mostly that of other days.
            rows = self._sides.source.rows
            is_few = self._perhaps_lost <= max(a_few_of(rows), rows // 2 * moved.is_of_a_piece)
            return (self._as_a_change if is_few else self._as_a_loss), False
        return self._as_a_change, True

    def _due_by(self, changed_at: datetime) -> tuple[datetime, bool]:
        day = self._day_of(changed_at)
        due = max(self._deadline_of_changes_on(day), self._as_a_loss)
        # To a table without dates, the changes of a closed day are what own rows are to a day.
        return due, bool(self.slot.day) or day == self._day_of(self._at)

    def _own_row_due(self, key: DifferingKey, with_its_day: datetime) -> datetime:
        """A few rows that were written after their day had ended may have come after its load."""
        changed_on = key.changed_at and self._day_of(min(key.changed_at, self._at))
        if not changed_on or not self.slot.day or changed_on <= self.slot.day:
            return with_its_day
        is_few = self._newly_missing <= a_few_of(self._sides.source.rows)
        return self._deadline_of_changes_on(changed_on) if is_few else with_its_day

    @cached_property
    def _deadline_of_changes_on(self) -> Callable[[date], datetime]:
        return cache(lambda day: self.rules.deadline_from(self.rules.calendar.end_of(day)))

    def _time_of_change(self, key: DifferingKey) -> datetime | None:
        """Gives what the updated_column says, unless that is not of the change which differs."""
        moved = self._moved
        if key.changed_at and moved and key.changed_at < moved.since:
            # The row agreed after that time. Then the side that has moved since is the cause.
            return key.changed_at if moved.source and moved.target else None
        return key.changed_at and min(key.changed_at, self._at)

    @cached_property
    def _newly_missing(self) -> int:
        listed = self._differences.listed or ()
        return sum(key.is_missing and key.hash not in self._earlier_clocks for key in listed)

    @property
    def _perhaps_lost(self) -> int:
        """How many of the newly missing keys the target may once have had, since it has shrunk."""
        growth = self._moved.target_growth if self._moved else None
        return self._newly_missing if growth is None else min(self._newly_missing, max(0, -growth))

    def _wait_by_keys(self, segments: Collection[Segment], clocks: Mapping[int, KeyClock]) -> Wait:
        keys = list({k.hash: k for one in segments for k in self._keys_by_segment[one]}.values())
        fresh = [key for key in keys if key.hash not in self._waived]
        waiting = sum(clocks[key.hash].due > self._at for key in fresh)
        times = sorted({max(clocks[key.hash].due, self._at) for key in fresh})
        outside = (
            time
            for time in times
            if self._differ(segments, [key for key in fresh if clocks[key.hash].due <= time])
        )
        due = next(outside, times[-1] if waiting else self._at)
        is_as_waived = None
        if self.before and self.before.waived and self.before.clocks is not None:
            if len(fresh) > waiting:
                is_as_waived = False
            elif len(fresh) < len(keys) and self._waived == self._were_waived:
                is_as_waived = True
        has_no_other_fault = len(fresh) == len(keys) or bool(is_as_waived)
        keeps_up = due > self._at and has_no_other_fault and self._keeps_up
        return Wait(due, waiting, keeps_up, explains_surplus=True, is_as_waived=is_as_waived)

    @cached_property
    def _keys_by_segment(self) -> Mapping[Segment, list[DifferingKey]]:
        found = defaultdict(list)
        for key in self._differences.listed or ():
            for segment in {*key.source, *key.target}:
                found[segment].append(key)
        return found

    @cached_property
    def _were_waived(self) -> set[int]:
        before = self.before
        if not before or not before.waived:
            return set()
        return {key for key, clock in self._earlier_clocks.items() if clock.due <= before.at}

    @cached_property
    def _waived(self) -> set[int]:
        """The keys that were waived, and still differ in just the same way."""
        now = self._clocks or {}
        return {
            k for k in self._were_waived if k in now and now[k].gap == self._earlier_clocks[k].gap
        }

    def _differ(self, segments: Collection[Segment], keys: Sequence[DifferingKey]) -> bool:
        """Tells whether these segments would be outside tolerance if only these keys differed."""
        of_day, inside = self.counted.source.get(self.slot, {}), set(segments)
        source = total(of_day[segment] for segment in inside if segment in of_day)
        owed = total(m for key in keys for segment, m in key.source.items() if segment in inside)
        held = total(m for key in keys for segment, m in key.target.items() if segment in inside)
        miscounted = sum(not inside.isdisjoint(key.miscounted_in) for key in keys)
        return sides_differ(source, source.plus(held).minus(owed), self.rules, miscounted)

    @cached_property
    def _keeps_up(self) -> bool:
        """Whether all that is not due is a later change, and such changes are known to arrive."""
        clocks, before = self._clocks or {}, self.before
        waiting = [key for key in self._differences.listed or () if clocks[key.hash].due > self._at]
        if not all(clocks[key.hash].is_later for key in waiting):
            return False
        calendar = self.rules.calendar
        day_end = calendar.end_of(self.slot.day or calendar.last_closed(self._at))
        times = (
            key.changed_at if key.hash in self._earlier_clocks else self._time_of_change(key)
            for key in waiting
        )
        undated = sum(not time or time < day_end for time in times)
        were_late = {
            key: clock
            for key, clock in self._earlier_clocks.items()
            if before and (clock.due > before.at or self.has_failed)
        }
        have_arrived = bool(were_late) and all(
            key not in clocks or _has_arrived(clock, clocks[key].source, clocks[key].target)
            for key, clock in were_late.items()
        )
        # That two changes have arrived says nothing of a thousand, which may be a loss.
        return not undated or (
            have_arrived and undated <= a_few_of(0) + VOUCHED_FOR * len(were_late)
        )


def _has_arrived(then: KeyClock, source: int, target: int) -> bool:
    """Tells whether the target has taken a newer version of a key that still differs."""
    was_missing = then.target == _version({}, None)
    return then.target != target and (then.source != source or was_missing)


def _version(rows: Mapping[Segment, Measures], updated: datetime | None) -> int:
    figures = sorted(str((segment, m.rows, _numbers(m))) for segment, m in rows.items())
    return digest((figures, updated and updated.timestamp()), 3)


def _gap(key: DifferingKey) -> int:
    nothing = Measures()
    gaps = {
        segment: key.target.get(segment, nothing).minus(key.source.get(segment, nothing))
        for segment in {*key.source, *key.target}
    }
    return _version(gaps, None)


def _numbers(measures: Measures) -> list[str]:
    return [f"{one.value.normalize(EXACT):f}" for one in measures.sums]
