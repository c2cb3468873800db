"""Finds the keys in which some days differ, by fetching their unequal slices.

When the keys are too many to list, it stops as soon as more rows could not change a verdict.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from itertools import islice

from rowcall.core.model.differences import MOST_LISTED, Differences, DifferingKey
from rowcall.core.model.measures import Measures, digest, sum_passes, sums_pass, total
from rowcall.core.model.results import Segment, Slot
from rowcall.core.model.rules import Rules
from rowcall.measure.diff.faults import Faults
from rowcall.measure.diff.fetching import Batch, TooManyAlikeError
from rowcall.measure.diff.rereading import arriving
from rowcall.measure.diff.search import search
from rowcall.measure.diff.slices import MOST_ROWS_FOR_A_LIST, Slice, Sliced
from rowcall.measure.diff.unequal_keys import UnequalKey, last_change
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.segments import BySegment

# No more of a row's differing cells are remembered, which bounds the size of the audit.
MOST_CELLS = 32
# This many differing keys are enough to tell which columns are wrong.
FEWEST_SAMPLED = 1000


def most_passing(rules: Rules, source: BySegment) -> dict[Segment, Fraction]:
    """Gives the differing rows beyond which a segment is not ok, whatever a load has logged."""
    rows = total(source.values()).rows
    excused = rules.allow_dropped.allowance(rows) + rules.allow_under_way.allowance(rows)
    return {
        segment: rules.tolerance.allowance(own.rows) + excused for segment, own in source.items()
    }


def enough(passing: Mapping[Segment, Fraction], *, is_listing: bool) -> float:
    """Gives the differing keys after which a day's list is given up, and its verdict is sure."""
    return float(max(MOST_LISTED if is_listing else FEWEST_SAMPLED, sum(passing.values()))) + 1


def sums_matter(rules: Rules, source: BySegment, target: BySegment) -> bool:
    pairs = [
        (source.get(segment, Measures()), target.get(segment, Measures()))
        for segment in source | target
    ]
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
    oldest_change: datetime | None = None
    # Whether any slice has been fetched.
    is_sampled: bool = False
    # The listed keys with their rows, for as long as they may be read again.
    held: list[UnequalKey] = field(default_factory=list)


class KeySearch:
    def __init__(self, sliced: Sliced, slots: Sequence[Slot], room: int) -> None:
        self._sliced = sliced
        self._room = room
        rules = sliced.pair.check.rules
        unequal = sliced.unequal()
        measures = [sliced.measures(side) for side in (SOURCE, TARGET)]
        self._days: dict[Slot, _Findings] = {}
        self._room_to_hold = sliced.most_rows if sliced.reading.patience.seconds else 0
        for slot in slots:
            source, target = (side.get(slot, {}) for side in measures)
            has_other_sums = sums_matter(rules, source, target)
            own = [key_slice for key_slice in unequal if key_slice.slot == slot]
            sure = {
                key_slice for key_slice in own if has_other_sums or sliced.has_other_keys(key_slice)
            }
            left = {
                key_slice: self._sure_to_differ(key_slice)
                for key_slice in own
                if key_slice in sure or sliced.may_have_changed(key_slice)
            }
            rows = total(source.values()).rows
            allowance = rules.tolerance.allowance(rows) + rules.allow_under_way.allowance(rows)
            day = _Findings(left, allowance, most_passing(rules, source), Faults(sliced.pair), [])
            for keys in left.values():
                day.at_least += _most(keys)
                day.by_segment.update(keys)
            are_few = max(day.at_least, len(sure)) <= min(MOST_LISTED, room)
            if not are_few or sum(map(sliced.size, left)) > MOST_ROWS_FOR_A_LIST:
                day.listed = None
            self._days[slot] = day

    def differences(self) -> dict[Slot, Differences]:
        for batch in search(self._sliced, self._wants, self._enough):
            self._take(batch)
        if any(self._wants(key_slice) for day in self._days.values() for key_slice in day.left):
            raise TooManyAlikeError
        self._settle()
        return {slot: self._differences(day) for slot, day in self._days.items()}

    def _enough(self, slot: Slot) -> float:
        day = self._days[slot]
        return enough(day.most_passing, is_listing=day.listed is not None)

    def _wants(self, key_slice: Slice) -> bool:
        """Tells whether a slice is worth fetching.

        While the keys are being listed, every slice is. After that, only those whose rows may
        decide a verdict. One batch of changed values is always fetched, to name the columns.
        """
        day = self._days[key_slice.slot]
        if key_slice not in day.left:
            return False
        if day.listed is not None or (day.left[key_slice] and day.at_least <= day.allowance):
            return True
        return any(
            not day.is_sampled or day.by_segment[segment] <= day.most_passing[segment]
            for segment in self._sliced.may_have_changed(key_slice)
        )

    def _settle(self) -> None:
        """Takes out the keys that arrive while the run waits, on days whose keys are all held."""
        days = {
            slot: day
            for slot, day in self._days.items()
            if day.listed and len(day.listed) == len(day.held)
        }
        arrived = arriving(self._sliced, [key for day in days.values() for key in day.held])
        for slot in {key.slot for key in arrived}:
            day = days[slot]
            self._days[slot] = _Findings(
                {}, day.allowance, day.most_passing, Faults(self._sliced.pair), []
            )
            self._room += len(day.held)
            for key in day.held:
                if Slice(slot, key.locator) in arrived:
                    self._sliced.clear(key)
                else:
                    self._note(key)

    def _sure_to_differ(self, key_slice: Slice) -> Counter[Segment]:
        return Counter(
            {
                segment: max(1, abs(ours.rows - ours.repeats - theirs.rows + theirs.repeats))
                for segment, (ours, theirs) in self._sliced.pairs(key_slice).items()
                if not ours.has_keys_of(theirs)
            }
        )

    def _take(self, batch: Batch) -> None:
        for key_slice in batch.slices:
            day = self._days[key_slice.slot]
            day.is_sampled = True
            if batch.keys is None:
                day.listed = None
            else:
                sure = day.left.pop(key_slice)
                day.at_least -= _most(sure)
                day.by_segment.subtract(sure)
        for unequal in batch.keys or ():
            self._note(unequal)

    def _note(self, unequal: UnequalKey) -> None:
        day = self._days[unequal.slot]
        key = _differing(self._sliced.pair, unequal)
        for change in unequal.changes:
            segment = next(iter(key.source))
            day.faults.add_pair(segment, change)
        rows = max(1, key.changed_rows)
        if segments := key.differs_in:
            day.by_segment.update(dict.fromkeys(segments, rows))
            day.at_least += rows
        day.has_missing |= key.is_missing
        if key.changed_at and key.is_older:
            day.oldest_change = min(key.changed_at, day.oldest_change or self._sliced.at)
        if day.listed is None or len(day.listed) >= MOST_LISTED or self._room <= 0:
            day.listed = None
            return
        day.listed.append(key)
        self._room -= 1
        if self._room_to_hold > 0:
            day.held.append(unequal)
            self._room_to_hold -= 1

    def _differences(self, day: _Findings) -> Differences:
        unread = [pair for key_slice in day.left for pair in self._sliced.pairs(key_slice).values()]
        may_lack = any(
            theirs.rows <= ours.rows and not ours.has_keys_of(theirs) for ours, theirs in unread
        )
        is_open = any(
            sure or self._sliced.may_have_changed(key_slice) for key_slice, sure in day.left.items()
        )
        return Differences(
            keys=day.at_least,
            by_segment=+day.by_segment,
            is_exact=not is_open,
            has_missing=day.has_missing or may_lack,
            listed=day.listed,
            changes=day.faults.by_segment(),
            oldest_change=day.oldest_change,
        )


def _differing(pair: Pair, key: UnequalKey) -> DifferingKey:
    """Gives what the audit may know of a key."""
    cells = [cell for change in key.changes for cell in change.cells]
    return DifferingKey(
        hash=digest(key.plain),
        source=key.source.measures,
        target=key.target.measures,
        changed_at=last_change(pair.source, key.source.rows),
        copied_at=last_change(pair.target, key.target.rows),
        locator=key.locator,
        mismatch=digest(sorted(ascii(cell[1:]) for cell in cells), 3) if cells else None,
        cells={name: digest(value, 2) for name, value in islice(_wrong(pair, key), MOST_CELLS)},
        changed_rows=sum(change.times for change in key.changes),
    )


def _wrong(pair: Pair, key: UnequalKey) -> Iterator[tuple[str, object]]:
    """Gives each column in which both sides' rows differ, with what the target has there."""
    for change in key.changes:
        for cell in change.cells:
            yield pair.source.compared[cell.place].column.name, cell.target
    if pair.source.sums and key.source.rows and key.target.rows:
        source = total(key.source.measures.values())
        target = total(key.target.measures.values())
        for summed, ours, theirs in zip(pair.source.sums, source.sums, target.sums, strict=True):
            if not sum_passes(ours, theirs, Fraction(0)):
                yield summed.column.name, theirs.for_hashing


def _most(by_segment: Counter[Segment]) -> int:
    """One key may differ in several segments, so only the largest number is sure."""
    return max(by_segment.values(), default=0)
