"""When a difference is due if its keys are listed: each has a clock of its own."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from fractions import Fraction
from functools import cache, cached_property

from rowcall.core.model.differences import DifferingKey, rows_differing
from rowcall.core.model.measures import EXACT, Measures, digest, sides_differ, sums_pass, total
from rowcall.core.model.movement import a_few_of
from rowcall.core.model.results import UNSPLIT, Segment
from rowcall.core.model.state import KeyClock
from rowcall.core.sighting import Sighting
from rowcall.core.timing_by_counts import TimingByCounts
from rowcall.core.wait import Wait

# Each change that was seen to arrive is evidence for this many that are still under way.
VOUCHED_FOR = 3


@dataclass(frozen=True)
class TimingByKeys:
    seen: Sighting
    # It times a day whose keys are too many to list, as they may have been at the last look.
    by_counts: TimingByCounts

    @cached_property
    def clocks(self) -> dict[int, KeyClock] | None:
        listed = self.seen.differences.listed
        return None if listed is None else {key.hash: self._clock(key) for key in listed}

    @property
    def _earlier_clocks(self) -> Mapping[int, KeyClock]:
        return (self.seen.before and self.seen.before.clocks) or {}

    def _clock(self, key: DifferingKey) -> KeyClock:
        """Keeps a key's clock running, unless the target has taken a newer version of its row."""
        versions = _version(key.source, key.changed_at), _version(key.target, key.copied_at)
        gap, old = _gap(key), self._earlier_clocks.get(key.hash)
        moved = self.seen.moved
        # Newer versions of a row change nothing about a fault that is waived, or is still in them.
        is_lasting = old and (
            (old.gap == gap and key.hash in self._were_waived) or _is_still_spoilt(old, key)
        )
        is_new = old and old.source != versions[0] and old.target != versions[1]
        is_new = is_new and (not moved or moved.source)
        if not old or key.is_repeated or (is_new and not is_lasting):
            due, is_later = self._due_of(key)
        elif _has_arrived(old, *versions) and not is_lasting:
            # It has come with a value that the source had before the last look.
            changed_at = self._changed_at(key)
            due, is_later = (
                self._due_by(changed_at) if changed_at else (self.seen.at_first_sight, True)
            )
        elif not is_lasting and self._may_have_changed_back(key, old, versions[1]):
            due, is_later = self.seen.as_a_change, False
        else:
            kept = KeyClock(old.due, old.is_later, *versions, gap, key.versions, key.marks)
            # A running clock keeps the source's version that started it, so that this version is
            # recognised when it arrives.
            if old.due > self.seen.at and old.target == kept.target:
                marks = kept.marks & old.marks
                return kept._replace(source=old.source, versions=old.versions, marks=marks)
            return kept
        is_later &= not key.is_changed_in_its_latest_version
        due = max(due, self.seen.at)
        return KeyClock(due, is_later, *versions, gap, key.versions, key.marks)

    def _may_have_changed_back(self, key: DifferingKey, old: KeyClock, target: int) -> bool:
        """Tells whether a late row may have changed twice more, back to what the source had.

        The target would then have the version in between. Without an updated_column that looks
        just like a spoilt copy, so it gets time once more, and is not ok meanwhile.
        """
        before, moved = self.seen.before, self.seen.moved
        was_late = old.is_later and before is not None and old.due > before.at
        has_moved = moved is not None and moved.source and old.target != target
        return was_late and has_moved and not key.changed_at

    def _due_of(self, key: DifferingKey) -> tuple[datetime, bool]:
        """Times a key that differs for the first time, and says if it is a later change."""
        seen = self.seen
        before, moved = seen.before, seen.moved
        if key.is_repeated:
            return seen.at, False
        if key.is_missing and seen.is_open and seen.rules.max_lag:
            # A back-dated row has as long from the time when it was written.
            written = self._changed_at(key)
            return (written + seen.rules.max_lag if written else seen.at), False
        if key.is_missing and moved is None and seen.with_its_day:
            return self._own_row_due(key, seen.with_its_day), False
        if before and before.due and before.clocks is None and not self.by_counts.has_caught_up:
            # It may be one of those that were too many to list.
            if key.is_missing or not key.changed_at:
                return before.due, False
        elif key.is_missing and moved and not moved.source_keys:
            return seen.as_a_loss, False
        if changed_at := self._time_of_change(key):
            return self._due_by(changed_at)
        if moved is None:
            return seen.at_first_sight, True
        if not moved.source:
            # A row may have come and gone in the source, or have gone to another segment and back.
            source, target = total(key.source.values()), total(key.target.values())
            has_other_totals = key.source and not sums_pass(source, target, Fraction(0))
            is_spoilt = key.is_missing or key.is_changed or has_other_totals
            return (seen.as_a_loss if is_spoilt else seen.at_first_sight), False
        if key.is_missing and self._perhaps_lost:
            is_few = self._perhaps_lost <= a_few_of(seen.sides.source.rows)
            return (seen.as_a_change if is_few else seen.as_a_loss), False
        source_rows, target_rows = key.rows
        return seen.as_a_change, target_rows <= source_rows or self._may_all_be_deletes

    @cached_property
    def _may_all_be_deletes(self) -> bool:
        """Whether the source has lost as many rows of a day as the target newly has too many.

        If not, those may be strays, and the day is not ok while it waits.
        """
        growth = self.seen.moved.source_growth if self.seen.moved else None
        listed = self.seen.differences.listed or ()
        new = [
            key.rows for key in listed if not (key.is_missing or key.hash in self._earlier_clocks)
        ]
        surplus = sum(target - source for source, target in new)
        return growth is None or not self.seen.slot.day or surplus <= max(0, -growth)

    def _due_by(self, changed_at: datetime) -> tuple[datetime, bool]:
        """Times a key by when its row was changed, and says if it is a later change."""
        seen = self.seen
        day = seen.day_of(changed_at)
        due = max(self._deadline_of_changes_on(day), seen.as_a_loss)
        # In a table without dates, only today's changes count as later ones. Those of a closed day
        # are due as that day's rows would be.
        return due, bool(seen.slot.day) or day == seen.day_of(seen.at)

    def _own_row_due(self, key: DifferingKey, with_its_day: datetime) -> datetime:
        """Times a row that is missing at a day's first count.

        It is due with its day. But a few rows that were written after the day had ended may have
        missed its load, so they get the time of a later change.
        """
        seen, changed_at = self.seen, self._changed_at(key)
        changed_on = changed_at and seen.day_of(changed_at)
        if not changed_on or not seen.slot.day or changed_on <= seen.slot.day:
            return with_its_day
        is_few = self._newly_missing <= a_few_of(seen.sides.source.rows)
        return self._deadline_of_changes_on(changed_on) if is_few else with_its_day

    @cached_property
    def _deadline_of_changes_on(self) -> Callable[[date], datetime]:
        return cache(self.seen.rules.deadline_of_changes_on)

    def _changed_at(self, key: DifferingKey) -> datetime | None:
        """Gives what the updated_column says. A time in the future must put nothing off."""
        return key.changed_at and min(key.changed_at, self.seen.at)

    def _time_of_change(self, key: DifferingKey) -> datetime | None:
        """Gives the updated_column's time, unless it cannot be that of the change which differs."""
        changed_at, moved = self._changed_at(key), self.seen.moved
        if changed_at and moved and changed_at < moved.since:
            # The row agreed after that time. Then the side that has moved since is the cause.
            return changed_at if moved.source and moved.target else None
        return changed_at

    @cached_property
    def _newly_missing(self) -> int:
        listed = self.seen.differences.listed or ()
        return sum(key.is_missing and key.hash not in self._earlier_clocks for key in listed)

    @property
    def _perhaps_lost(self) -> int:
        """How many of the newly missing keys the target may once have had, since it has shrunk."""
        growth = self.seen.moved.target_growth if self.seen.moved else None
        return self._newly_missing if growth is None else min(self._newly_missing, max(0, -growth))

    def wait(self, segments: Collection[Segment]) -> Wait:
        """Times these segments. They are due once their keys that are due exceed the tolerance."""
        seen, clocks = self.seen, self.clocks or {}
        if UNSPLIT in segments:
            # History's own rows are judged as one, whatever segments their keys are in.
            segments = {UNSPLIT, *self._keys_by_segment}
        keys = list({k.hash: k for one in segments for k in self._keys_by_segment[one]}.values())
        fresh = [key for key in keys if key.hash not in self._waived]
        waiting = sum(clocks[key.hash].due > seen.at for key in fresh)
        times = sorted({max(clocks[key.hash].due, seen.at) for key in fresh})
        outside = (
            time
            for time in times
            if self._differ(segments, [key for key in fresh if clocks[key.hash].due <= time])
        )
        due = next(outside, times[-1] if waiting else seen.at)
        is_as_waived = None
        if seen.before and seen.before.waived and seen.before.clocks is not None:
            if len(fresh) > waiting:
                is_as_waived = False
            elif len(fresh) < len(keys) and self._waived == self._were_waived:
                is_as_waived = True
        has_no_other_fault = len(fresh) == len(keys) or bool(is_as_waived)
        keeps_up = due > seen.at and has_no_other_fault and self._keeps_up
        return Wait(
            due,
            waiting,
            keeps_up,
            explains_surplus=True,
            is_endless=not keeps_up and self.is_unproven and seen.is_endless(due),
            is_as_waived=is_as_waived,
        )

    @cached_property
    def _keys_by_segment(self) -> Mapping[Segment, list[DifferingKey]]:
        found = defaultdict(list)
        for key in self.seen.differences.listed or ():
            for segment in {*key.source, *key.target}:
                found[segment].append(key)
        return found

    @cached_property
    def _were_waived(self) -> set[int]:
        """The keys that were due at the last look, if its difference was accepted or explained."""
        before = self.seen.before
        if not before or not before.waived:
            return set()
        return set(before.due_keys)

    @cached_property
    def _waived(self) -> set[int]:
        """The keys that were waived, and still differ in just the same way."""
        now = self.clocks or {}
        return {
            k for k in self._were_waived if k in now and now[k].gap == self._earlier_clocks[k].gap
        }

    def _differ(self, segments: Collection[Segment], keys: Sequence[DifferingKey]) -> bool:
        """Tells whether these segments would be outside tolerance if only these keys differed."""
        of_day, inside = self.seen.counted.source.get(self.seen.slot, {}), set(segments)
        source = total(of_day[segment] for segment in inside if segment in of_day)
        owed = total(m for key in keys for segment, m in key.source.items() if segment in inside)
        held = total(m for key in keys for segment, m in key.target.items() if segment in inside)
        differing = rows_differing(keys, inside)
        return sides_differ(source, source.plus(held).minus(owed), self.seen.rules, differing)

    @cached_property
    def _keeps_up(self) -> bool:
        """Whether all that is not due is a later change, and such changes are known to arrive."""
        seen = self.seen
        clocks, were_late = self.clocks or {}, self._were_late
        waiting = [key for key in seen.differences.listed or () if clocks[key.hash].due > seen.at]
        if not all(clocks[key.hash].is_later for key in waiting):
            return False
        times = (
            self._changed_at(key) if key.hash in self._earlier_clocks else self._time_of_change(key)
            for key in waiting
        )
        day_end = seen.day_end
        undated = sum(not time or time < day_end for time in times)
        have_arrived = bool(were_late) and all(
            key not in clocks or _has_arrived(clock, clocks[key].source, clocks[key].target)
            for key, clock in were_late.items()
        )
        # That two changes have arrived says nothing of a thousand, which may be a loss.
        are_vouched_for = undated <= a_few_of(0) + VOUCHED_FOR * len(were_late)
        # Nor is a day ok of which most rows are still to come, unless as many have come before.
        rows = seen.sides.source.rows
        most = max(a_few_of(rows), rows // 2, VOUCHED_FOR * len(were_late) * have_arrived)
        if not seen.sides.target.rows or sum(1 - key.is_half / 2 for key in waiting) > most:
            return False
        return not undated or (have_arrived and are_vouched_for and not self.is_unproven)

    @cached_property
    def _were_late(self) -> dict[int, KeyClock]:
        """The keys that were still awaited at the last look; all of them if the day had failed."""
        before, has_failed = self.seen.before, self.seen.has_failed
        clocks = self._earlier_clocks.items()
        return {k: one for k, one in clocks if before and (one.due > before.at or has_failed)}

    @cached_property
    def is_unproven(self) -> bool:
        """Whether too many late rows differ again, with values never seen in the source.

        A loader that spoils each new version looks just like one that is always a little behind.
        """
        late, clocks = self._were_late, self.clocks or {}
        owed = {clock.source for clock in late.values()}
        marks = {mark for clock in late.values() for mark in clock.marks}
        unproven = [
            key
            for key in self.seen.differences.listed or ()
            if key.is_changed and key.target and not key.is_stale
            if key.hash in late or (key.is_half and key.marks & marks)
            if clocks[key.hash].target not in owed
        ]
        proven = max(0, len(late) - sum(1 + key.is_half for key in unproven))
        return len(unproven) > a_few_of(self.seen.sides.source.rows) + VOUCHED_FOR * proven


def _is_still_spoilt(then: KeyClock, key: DifferingKey) -> bool:
    """Tells whether a cell has its fault still, or a version of the row was copied wrongly.

    A source may change a row and leave its version column alone, so that must have moved since.
    """
    (was, had), (now, has) = then.versions, key.versions
    has_moved = 0 != was.number != now.number != 0
    has_other_values = has.number == was.number and has.values != was.values
    is_wrong_twice = had.number == was.number and has.number == now.number
    return bool(then.marks & key.marks) or (has_moved and (has_other_values or is_wrong_twice))


def _has_arrived(then: KeyClock, source: int, target: int) -> bool:
    """Tells whether the target has taken a newer version of a key that still differs."""
    was_missing = then.target == _version({}, None)
    return then.target != target and (then.source != source or was_missing)


def _version(rows: Mapping[Segment, Measures], updated: datetime | None) -> int:
    """Hashes one side's rows of a key. The hash is stored, so its form must never change."""
    figures = sorted(str((segment, m.rows, _numbers(m))) for segment, m in rows.items())
    return digest((figures, updated and updated.timestamp()), 3)


def _gap(key: DifferingKey) -> int:
    """Hashes how a key's sides differ, to tell later whether they still differ in the same way."""
    nothing = Measures()
    gaps = {
        segment: key.target.get(segment, nothing).minus(key.source.get(segment, nothing))
        for segment in {*key.source, *key.target}
    }
    return _version(gaps, None) ^ (key.mismatch or 0)


def _numbers(measures: Measures) -> list[str]:
    totals = [f"{one.value.normalize(EXACT):f}" for one in measures.sums]
    return totals if measures.values is None else [*totals, str(measures.values)]
