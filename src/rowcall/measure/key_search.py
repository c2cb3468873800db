"""Fetches the unequal slices of some days, for as long as their keys can tell anything."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction

from rowcall.core.differences import MOST_LISTED, Differences, DifferingKey
from rowcall.core.measures import Measures, digest, sums_pass, total
from rowcall.core.results import Segment, Slot
from rowcall.core.rules import Rules
from rowcall.errors import TooMuchError
from rowcall.measure.faults import Faults
from rowcall.measure.pair import BySegment
from rowcall.measure.slices import Slice, Sliced
from rowcall.measure.unequal_keys import UnequalKey, last_change

# No more of a day's rows are fetched only to list its keys, which bounds the time.
MOST_ROWS_FOR_A_LIST = 4_000_000
TOO_MANY_ALIKE = (
    "Too many rows have the same key to tell how many differ; "
    "set key to the columns that identify a row"
)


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

    # Its unequal slices that were not fetched, each with the keys that it surely differs in.
    left: dict[Slice, Counter[Segment]]
    allowance: Fraction
    most_passing: dict[Segment, Fraction]
    faults: Faults
    listed: list[DifferingKey] | None
    # The keys that were found to differ, with those of the slices that are left.
    at_least: int = 0
    by_segment: Counter[Segment] = field(default_factory=Counter)
    has_missing: bool = False
    is_sampled: bool = False
    # When each changed row changed in the source; only the earliest is kept, and None if unknown.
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
            if not are_few or sum(map(sliced.size, left)) > MOST_ROWS_FOR_A_LIST:
                day.listed = None
            self._days[slot] = day

    def differences(self) -> dict[Slot, Differences]:
        days = self._days.values()
        wanted = (one for day in days for one in list(day.left) if self._wants(day, one))
        for batch in self._sliced.batches(wanted):
            self._take(batch, self._sliced.fetch(batch))
        if any(self._wants(day, one) for day in days for one in day.left):
            raise TooMuchError(TOO_MANY_ALIKE)
        return {slot: self._differences(day) for slot, day in self._days.items()}

    def _wants(self, day: _Findings, one: Slice) -> bool:
        """Without a list, a slice is fetched only while its rows may decide a verdict.

        One batch of values is always fetched, to name the columns.
        """
        if day.listed is not None or (day.left[one] and day.at_least <= day.allowance):
            return True
        return any(
            not day.is_sampled or day.by_segment[segment] <= day.most_passing[segment]
            for segment in self._sliced.may_have_changed(one)
        )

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
            day, key = self._days[unequal.slot], self._differing(unequal)
            segments = key.differs_in
            day.by_segment.update(segments)
            day.at_least += bool(segments)
            day.has_missing |= key.is_missing
            if unequal.change:
                segment = next(iter(key.source))
                day.faults.add_rows(segment, 1)
                day.faults.add(segment, unequal.change)
                day.changed_at = _earliest({*day.changed_at, key.changed_at})
            if day.listed is not None and (len(day.listed) >= MOST_LISTED or self._room <= 0):
                day.listed = None
            elif day.listed is not None:
                day.listed.append(key)
                self._room -= 1

    def _differing(self, key: UnequalKey) -> DifferingKey:
        source, target = self._sliced.pair.datasets
        return DifferingKey(
            digest(key.plain),
            key.source.measures,
            key.target.measures,
            changed_at=last_change(source, key.source.rows),
            copied_at=last_change(target, key.target.rows),
            mismatch=key.change and digest([cell[1:] for cell in key.change.cells], 3),
        )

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


def _most(by_segment: Counter[Segment]) -> int:
    """One key may differ in several segments, so only the largest number is sure."""
    return max(by_segment.values(), default=0)


def _earliest(times: set[datetime | None]) -> set[datetime | None]:
    return {None} if None in times else {min(filter(None, times))}
