"""What measuring a check brings back, before any judgement."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import partial

from rowcall.core.history.coverage import Coverage
from rowcall.core.model.differences import Changes, Differences, DifferingKey
from rowcall.core.model.excess import Excess, excess_of
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.results import Depth, Segment, Slot
from rowcall.core.model.rules import Rules

MeasuresBySlot = Mapping[Slot, Mapping[Segment, Measures]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Counted:
    """Both sides were measured, by day and segment."""

    at: datetime
    days: Sequence[date]
    slots: Sequence[Slot]
    source: MeasuresBySlot
    target: MeasuresBySlot
    # The measures of no rows, which stand in for a segment that one side lacks.
    nothing: Measures = field(default_factory=Measures)
    sum_columns: Sequence[str] = ()
    depth: Depth = Depth.COUNTS
    # As in a result.
    columns_left_out: tuple[str, ...] | None = None
    columns_compared: int | None = None
    # The source's columns that were to be compared, and of which the target has no comparable one.
    missing_columns: Sequence[str] = ()
    # Those of them that it has in another type, with the two types in words.
    incomparable_columns: Mapping[str, str] = field(default_factory=dict)
    # If values are compared: a hash of the names of all the source's columns.
    source_columns: int | None = None
    # The keys that differ. Only days whose measures were not equal are searched for them.
    differences: Mapping[Slot, Differences] = field(default_factory=dict)
    # The days in which a borrowed key repeats in the target. Their measures do not show it.
    repeating: frozenset[Slot] = frozenset()
    # The checksums of the target's borrowed keys, which its measures leave out too.
    borrowed: Mapping[Slot, Mapping[Segment, int | None]] = field(default_factory=dict)
    days_without_file: Mapping[date, str] = field(default_factory=dict)
    # On these days the sides agree once the target's days are cut this much later.
    shifts: Mapping[date, timedelta] = field(default_factory=dict)
    # What measuring has to add to a result's detail.
    remarks: Mapping[Slot, str] = field(default_factory=dict)
    # The days past `retention`, each with the target's totals. In `target`, such a day leaves out
    # the rows that the source may have purged.
    purged: Mapping[Slot, Totals] = field(default_factory=dict)
    # For a day that is not over: the time up to which its rows were counted, and are due.
    open_until: Mapping[date, datetime] = field(default_factory=dict)
    # Whether neither table has a single row, on any day.
    are_tables_empty: bool = False
    # Whether it may end the check's error: not while other days of the run are in error or to come.
    ends_errors: bool = True
    # Whether these days were counted because a turn of history led to them.
    is_of_history: bool = False

    def pairs(self, slot: Slot) -> dict[Segment, tuple[Measures, Measures]]:
        source = self.source.get(slot, {})
        target = self.target.get(slot, {})
        return {
            segment: (source.get(segment, self.nothing), target.get(segment, self.nothing))
            for segment in {**source, **target}
        }

    def sides(self, slot: Slot) -> Sides:
        source = self.source.get(slot, {})
        target = self.target.get(slot, {})
        totals = Totals.of(source)
        return Sides(totals, totals if target == source else Totals.of(target))

    def days_with_rows(self, days: Iterable[date]) -> dict[date, Sides]:
        slots = (slot for slot in map(Slot.of, days) if slot in self.source or slot in self.target)
        by_day = {slot.day: self.sides(slot) for slot in slots if slot.day}
        return {day: sides for day, sides in by_day.items() if sides.most_rows}

    def rows_on(self, day: date) -> tuple[int, int]:
        slot = Slot.of(day)
        source = sum(own.rows for own in self.source.get(slot, {}).values())
        target = sum(own.rows for own in self.target.get(slot, {}).values())
        return source, target

    def most_rows(self, slot: Slot) -> int:
        return sum(max(ours.rows, theirs.rows) for ours, theirs in self.pairs(slot).values())

    def has_repeats(self, slot: Slot) -> bool:
        """Tells whether the target is known to repeat keys that the source does not."""
        pairs = self.pairs(slot).values()
        return slot in self.repeating or any(b.repeats > a.repeats for a, b in pairs)

    def listed(self, slot: Slot) -> Sequence[DifferingKey] | None:
        return self.differences[slot].listed if slot in self.differences else None

    def differing_keys(self, slot: Slot, segments: Collection[Segment]) -> int | None:
        """Gives the number of keys that differ in these segments, if the keys were compared."""
        found = self.differences.get(slot)
        if found is None:
            return None
        # A key that is in the wrong segment differs in two, and is one key.
        return min(found.keys, sum(found.by_segment.get(segment, 0) for segment in segments))

    def changes(self, slot: Slot, segments: Collection[Segment]) -> Changes:
        found = self.differences.get(slot)
        return found.changes_in(segments) if found and found.changes else Changes()

    def excess(self, slot: Slot, rules: Rules) -> Excess:
        if slot not in self.differences and self.source.get(slot) == self.target.get(slot):
            return Excess((), ())
        return excess_of(self.pairs(slot), partial(self.differing_keys, slot), rules)

    def differs(self, slot: Slot, rules: Rules) -> bool:
        """Tells whether a segment of this day, or the day as a whole, is outside tolerance."""
        return any(self.excess(slot, rules))

    def only(self, days: Sequence[date]) -> "Counted":
        return replace(self, days=days, slots=list(map(Slot.of, days)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Swept:
    """A turn of history was compared. The days that differ in it were measured before this."""

    at: datetime
    # The days of the turn that have, or may have, a result of their own.
    days: Sequence[date]
    coverage: Coverage
    # The rows of each side that were compared.
    compared: tuple[int, int]
    # The rows dated after today or before 1900, under the slot HISTORY. None if they were given up.
    far_off: Counted | None
    # The last lopsided day, which may lie beyond those of history.
    lopsided_until: date | None = None
    # Why something was given up in this turn.
    setback: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class OneSided:
    """The table does not exist on the side whose count is None."""

    at: datetime
    days: Sequence[date]
    source: int | None
    target: int | None
    detail: str
    # Whether the other side was counted whole, and not only over these days.
    is_whole: bool = False
    # Whether the source's table has no row at all, on any day.
    is_empty_source: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Uncounted:
    """A side could not be measured on these days, or in history, for the reason in `detail`."""

    at: datetime
    days: Sequence[date]
    detail: str
    connection_down: str | None = None
    is_of_history: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Listed:
    """A pattern could list its tables, which ends any error of its own."""

    at: datetime
    days: Sequence[date] = ()


Measurement = Counted | Swept | OneSided | Uncounted | Listed
