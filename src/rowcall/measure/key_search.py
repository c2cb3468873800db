"""Finds the keys in which some days differ, by fetching their unequal slices.

When the keys are too many to list, it stops as soon as more rows could not change a verdict.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction

from rowcall.core.model.differences import (
    MOST_LISTED,
    UNVERSIONED,
    Differences,
    DifferingKey,
    Version,
    Versions,
)
from rowcall.core.model.measures import Measures, digest, sums_pass, total
from rowcall.core.model.results import How, Segment, Slot
from rowcall.core.model.rules import Rules
from rowcall.measure.faults import SPOILING, Faults
from rowcall.measure.matching import Cell
from rowcall.measure.pair import BySegment
from rowcall.measure.slices import Slice, Sliced, TooManyAlikeError
from rowcall.measure.unequal_keys import UnequalKey, last_change

# No more of a day's rows are fetched only to list its keys, which bounds the time.
MOST_ROWS_FOR_A_LIST = 4_000_000
MOST_MARKS = 6


def most_passing(rules: Rules, source: BySegment) -> dict[Segment, Fraction]:
    """Gives the differing rows beyond which each segment fails, whatever a load has logged."""
    dropped = rules.allow_dropped.allowance(total(source.values()).rows)
    return {s: rules.tolerance.allowance(one.rows) + dropped for s, one in source.items()}


def sums_matter(rules: Rules, source: BySegment, target: BySegment) -> bool:
    pairs = [(source.get(s, Measures()), target.get(s, Measures())) for s in source | target]
    pairs.append((total(source.values()), total(target.values())))
    return not all(sums_pass(ours, theirs, rules.sums_share) for ours, theirs in pairs)


@dataclass
class _Findings:
    """What the search has found of one day so far."""

    # The unequal slices that are not fetched yet. For each, by segment, the number of keys that its
    # measures prove to differ.
    left: dict[Slice, Counter[Segment]]
    allowance: Fraction
    most_passing: dict[Segment, Fraction]
    faults: Faults
    # The differing keys, or None once they are too many to list.
    listed: list[DifferingKey] | None
    # The number of keys that differ: those found so far, plus those that `left` proves.
    at_least: int = 0
    by_segment: Counter[Segment] = field(default_factory=Counter)
    has_missing: bool = False
    # Whether any slice has been fetched.
    is_sampled: bool = False
    # Whether the unequal slices have few enough rows to fetch them all.
    is_small: bool = False
    # The earliest time at which a changed row changed in the source. The set is empty before the
    # first such row, and holds None once the time of any is unknown.
    changed_at: set[datetime | None] = field(default_factory=set)


class KeySearch:
    def __init__(self, sliced: Sliced, slots: Sequence[Slot], room: int) -> None:
        self._sliced, self._room, rules = sliced, room, sliced.pair.check.rules
        unequal, measures = sliced.unequal(), [sliced.measures(side) for side in (0, 1)]
        self._days: dict[Slot, _Findings] = {}
        for slot in slots:
            source, target = (side.get(slot, {}) for side in measures)
            has_other_sums = sums_matter(rules, source, target)
            own = [one for one in unequal if one.slot == slot]
            sure = {one for one in own if has_other_sums or sliced.has_other_keys(one)}
            left = {
                s: self._sure_to_differ(s) for s in own if s in sure or sliced.may_have_changed(s)
            }
            allowance = rules.tolerance.allowance(total(source.values()).rows)
            day = _Findings(left, allowance, most_passing(rules, source), Faults(sliced.pair), [])
            for keys in left.values():
                day.at_least += _most(keys)
                day.by_segment.update(keys)
            are_few = max(day.at_least, len(sure)) <= min(MOST_LISTED, room)
            day.is_small = sum(map(sliced.size, left)) <= MOST_ROWS_FOR_A_LIST
            if not are_few or not day.is_small:
                day.listed = None
            self._days[slot] = day

    def differences(self) -> dict[Slot, Differences]:
        days = self._days.values()
        wanted = (one for day in days for one in list(day.left) if self._wants(day, one))
        for batch in self._sliced.batches(wanted):
            self._take(batch, self._sliced.fetch(batch))
        if any(self._wants(day, one) for day in days for one in day.left):
            raise TooManyAlikeError
        return {slot: self._differences(day) for slot, day in self._days.items()}

    def _wants(self, day: _Findings, one: Slice) -> bool:
        """Tells whether a slice is worth fetching.

        All are while the keys are being listed. After that, one is only if its rows may decide a
        verdict. One batch of changed values is always fetched, to name the columns.
        """
        if day.listed is not None or (day.left[one] and day.at_least <= day.allowance):
            return True
        goes_on = not day.is_sampled or self._may_all_be_under_way(day)
        return any(
            goes_on or day.by_segment[segment] <= day.most_passing[segment]
            for segment in self._sliced.may_have_changed(one)
        )

    def _may_all_be_under_way(self, day: _Findings) -> bool:
        """Tells whether all changes so far still have time to arrive.

        The search must then go on, since a slice that is left may hold one that is overdue.
        """
        since, rules = next(iter(day.changed_at), None), self._sliced.pair.check.rules
        due = since and rules.deadline_of_changes_on(
            rules.calendar.day_of(min(since, self._sliced.at))
        )
        return day.is_small and bool(due and due > self._sliced.at)

    def _sure_to_differ(self, one: Slice) -> Counter[Segment]:
        return Counter(
            {
                segment: max(1, abs(ours.rows - ours.repeats - theirs.rows + theirs.repeats))
                for segment, (ours, theirs) in self._sliced.pairs(one).items()
                if not ours.has_keys_of(theirs)
            }
        )

    def _take(self, batch: Sequence[Slice], found: Sequence[UnequalKey] | None) -> None:
        for one in batch:
            day = self._days[one.slot]
            day.is_sampled = True
            if found is None:
                day.listed = None
            else:
                day.at_least -= _most(sure := day.left.pop(one))
                day.by_segment.subtract(sure)
        for unequal in found or ():
            day = self._days[unequal.slot]
            key = self._differing(unequal, day)
            segments, rows = key.differs_in, max(1, key.changed_rows)
            day.by_segment.update(dict.fromkeys(segments, rows))
            day.at_least += rows * bool(segments)
            day.has_missing |= key.is_missing
            if day.listed is not None and (len(day.listed) >= MOST_LISTED or self._room <= 0):
                day.listed = None
            elif day.listed is not None:
                day.listed.append(key)
                self._room -= 1

    def _differing(self, key: UnequalKey, day: _Findings) -> DifferingKey:
        """Gives what the audit may know of a key, and notes the faults of its cells."""
        source, target = self._sliced.pair.datasets
        times = last_change(source, key.source.rows), last_change(target, key.target.rows)
        found = DifferingKey(digest(key.plain), key.source.measures, key.target.measures, *times)
        if not key.changes:
            return found._replace(versions=self._versions_of_totals(found))
        segment, rows = next(iter(found.source)), sum(change.times for change in key.changes)
        day.faults.add_rows(segment, rows)
        guesses = [how for change in key.changes for how in day.faults.add(segment, change)]
        cells = [cell for change in key.changes for cell in change.cells]
        mismatch = digest(sorted(ascii(cell[1:]) for cell in cells), 3)
        found = found._replace(
            mismatch=mismatch,
            versions=day.faults.versions(key.changes[0]),
            is_stale=How.STALE in guesses,
            changed_rows=rows,
        )
        is_spoilt = found.is_changed_in_its_latest_version
        day.changed_at = _earliest({*day.changed_at, None if is_spoilt else found.changed_at})
        return found._replace(marks=_marks(cells, guesses, is_spoilt=is_spoilt))

    def _versions_of_totals(self, key: DifferingKey) -> Versions:
        """Gives a row's versions by its updated_column, where only its totals or segments differ.

        A date alone is no version, and the digits of floats may differ although they are equal.
        """
        has_times = all(one.updated and one.updated.has_times for one in self._sliced.pair.datasets)
        if not (has_times and key.changed_at and key.copied_at):
            return UNVERSIONED
        sums = [total(rows.values()).sums for rows in (key.source, key.target)]
        are_exact = not any(one.slack for own in sums for one in own)
        source, target = (
            Version(
                digest(int(at.timestamp() * 1000), 3),
                digest([one.for_hashing for one in own if are_exact], 3),
            )
            for at, own in zip((key.changed_at, key.copied_at), sums, strict=True)
        )
        return source, target

    def _differences(self, day: _Findings) -> Differences:
        unread = [pair for one in day.left for pair in self._sliced.pairs(one).values()]
        may_lack = any(b.rows <= a.rows and not a.has_keys_of(b) for a, b in unread)
        is_open = any(sure or self._sliced.may_have_changed(s) for s, sure in day.left.items())
        return Differences(
            keys=day.at_least,
            by_segment=+day.by_segment,
            is_exact=not is_open,
            has_missing=day.has_missing or may_lack,
            listed=day.listed,
            changes=day.faults.by_segment(),
            changed_since=next(iter(day.changed_at), None),
        )


def _marks(cells: Sequence[Cell], guesses: Sequence[How], *, is_spoilt: bool) -> frozenset[int]:
    """Gives hashes by which a later count can recognise the same fault in this row.

    Each cell that is not just stale gives one for either side's value, and one for its column if
    the loader seems to have spoilt it.
    """
    faults = [(cell, how) for cell, how in zip(cells, guesses, strict=True) if how is not How.STALE]
    columns = [digest(cell.place, 3) for cell, how in faults if is_spoilt or how in SPOILING]
    copies = [digest((cell.place, "target", cell.target), 3) for cell, _ in faults]
    originals = [digest((cell.place, "source", cell.source), 3) for cell, _ in faults]
    return frozenset([*columns, *copies, *originals][:MOST_MARKS])


def _most(by_segment: Counter[Segment]) -> int:
    """One key may differ in several segments, so only the largest number is sure."""
    return max(by_segment.values(), default=0)


def _earliest(times: set[datetime | None]) -> set[datetime | None]:
    return {None} if None in times else {min(filter(None, times))}
