"""All that judging knows of one check, and the shape of one day's move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from rowcall.core.incident_rules import News, OpenIncidents
from rowcall.core.judging.baseline import Baselines
from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.loads import Drops
from rowcall.core.model.results import (
    Result,
    Segment,
    Slot,
)
from rowcall.core.model.rules import Rules
from rowcall.core.model.state import DayState, DayStates, SegmentState, SourceColumns

# The latest acceptance of each segment of each day, whether or not it still holds.
Acceptances = Mapping[Slot, Mapping[Segment, Acceptance]]


@dataclass(frozen=True, kw_only=True)
class CheckState:
    """All that judging needs to know of one check. `days` may hold only those in question."""

    name: str
    rules: Rules = field(default_factory=Rules)
    # The fingerprint of the definition under which it is measured now.
    definition: str | None = None
    days: DayStates = field(default_factory=dict)
    # Its own open incidents, and those of connections.
    incidents: OpenIncidents = field(default_factory=dict)
    baselines: Baselines = field(default_factory=dict)
    drops: Mapping[date, Drops] = field(default_factory=dict)
    # Whether the file gives it days, and some have been counted.
    is_counted_by_day: bool = False
    # The recent days whose latest attempt is an error.
    days_in_error: frozenset[date] = frozenset()
    # The days whose keys have been unproved for so long that people were told.
    unproved_slots: frozenset[Slot] = frozenset()
    source_columns: SourceColumns | None = None

    def is_live(self, slot: Slot) -> bool:
        """Whether the slot has a current attempt."""
        return slot in self.days and self.days[slot].current is not None

    def is_overtaken(self, slot: Slot, at: datetime) -> bool:
        """Whether an overlapping run has stored a later count already."""
        return slot in self.days and at < self.days[slot].checked_at

    def next_attempt(self, slot: Slot) -> int:
        return self.days[slot].attempts + 1 if slot in self.days else 1

    def segments_before(self, slot: Slot, at: datetime) -> Mapping[Segment, SegmentState]:
        return self.day_before(slot, at).segments

    def day_before(self, slot: Slot, at: datetime) -> DayState:
        """Gives the state that a new count is compared with.

        It is blank if the stored one is under another definition, or is later than the new count.
        """
        before = self.days.get(slot)
        if not before or before.definition != self.definition or self.is_overtaken(slot, at):
            return DayState(checked_at=at)
        return before


class Move(NamedTuple):
    """One day's next state, with the results and the news that go with it."""

    slot: Slot
    state: DayState
    results: Sequence[Result] = ()
    news: Sequence[News] = ()
