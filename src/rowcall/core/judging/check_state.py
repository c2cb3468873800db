"""All that judging knows of one check, and the shape of one day's move."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, partial
from typing import NamedTuple

from rowcall.core.history.coverage import Coverage
from rowcall.core.incident_rules import News, OpenIncidents
from rowcall.core.incidents import Incident, IncidentKey, Terms
from rowcall.core.judging.baseline import Baselines
from rowcall.core.model.count import Count
from rowcall.core.model.likeness import Alike
from rowcall.core.model.loads import Drops
from rowcall.core.model.measurements import Counted
from rowcall.core.model.results import HISTORY, Result, Slot, Verdict
from rowcall.core.model.rules import Rules
from rowcall.core.model.snapshot import Snapshot
from rowcall.core.model.state import DayState, DayStates, Findings, SegmentState, coverage_of

# Makes a result of one attempt, from the fields that its results do not have in common.
NewResult = Callable[..., Result]


@dataclass(frozen=True, kw_only=True)
class CheckState:
    """All that judging needs to know of one check. `days` may hold only those in question."""

    name: str
    rules: Rules = field(default_factory=Rules)
    # The fingerprint of the definition under which it is measured now.
    definition: str | None = None
    alike: Alike = field(default_factory=dict)
    days: DayStates = field(default_factory=dict)
    # Its own open incidents, and those of connections.
    incidents: OpenIncidents = field(default_factory=dict)
    # The incidents that an acceptance has ended, and that no later one has followed.
    accepted: Mapping[IncidentKey, Incident] = field(default_factory=dict)
    baselines: Baselines = field(default_factory=dict)
    drops: Mapping[date, Drops] = field(default_factory=dict)
    # Whether the file gives it days, and some have been counted.
    is_counted_by_day: bool = False
    # The recent days whose latest attempt is an error.
    days_in_error: frozenset[date] = frozenset()
    findings: Findings = field(default_factory=Findings)

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.days.get(HISTORY), self.definition, self.alike)

    def terms_of(self, slot: Slot) -> Terms:
        """Gives its definition, and the settings outside of that which can make a failure pass."""
        rules = self.rules
        terms = {
            "definition": self.definition,
            "allow_empty or holidays": rules.may_be_empty(slot.day or date.min),
            "volume": rules.volume,
            "retention": rules.retention,
            "max_lag": rules.max_lag,
        }
        return tuple((name, str(value)) for name, value in terms.items())

    def is_live(self, slot: Slot) -> bool:
        """Whether the slot has a current attempt."""
        return slot in self.days and self.days[slot].current is not None

    def is_overtaken(self, slot: Slot, at: datetime) -> bool:
        """Whether an overlapping run has stored a later count already."""
        return slot in self.days and at < self.days[slot].checked_at

    def next_attempt(self, slot: Slot) -> int:
        return self.days[slot].attempts + 1 if slot in self.days else 1

    def next_results(self, slot: Slot, at: datetime) -> NewResult:
        return partial(
            Result,
            table=self.name,
            scope=slot.scope,
            business_date=slot.day,
            attempt=self.next_attempt(slot),
            checked_at=at,
            definition=self.definition,
        )

    def day_before(self, slot: Slot, at: datetime) -> DayState:
        """Gives the state that a new count is compared with.

        It is blank if the stored one is under another definition, or is later than the new count.
        """
        before = self.days.get(slot)
        if not before or before.definition != self.definition or self.is_overtaken(slot, at):
            return DayState(checked_at=at)
        return before

    def count_of(self, slot: Slot, counted: Counted, before: DayState) -> Count:
        """Sets a count beside the last one of its day, which may have been history's."""
        in_history = self.coverage.snapshot_of(slot.day) if slot.day else None
        return self.count_beside(slot, counted, before, in_history)

    def count_beside(
        self, slot: Slot, counted: Counted, before: DayState, in_history: Snapshot | None
    ) -> Count:
        last = before.snapshot
        is_over = self.rules.is_over(slot.day, counted.at)
        is_of_same_rows = slot.day is None or before.was_whole == is_over
        if in_history and (not last or _is_next_after(in_history, last, counted)):
            last = in_history
            is_of_same_rows = True
        was_failed = before.verdict is Verdict.FAILED
        drops = self.drops.get(slot.day) if slot.day else None
        return Count(self.rules, slot, counted, last, is_of_same_rows, was_failed, drops)


def _is_next_after(in_history: Snapshot, own: Snapshot, counted: Counted) -> bool:
    """A run may store its turn of history before a count that it took earlier."""
    return own.at < in_history.at < counted.at and not own.remembers_more


class Judged(NamedTuple):
    """One segment's result, and the state that its next attempt starts from."""

    result: Result
    state: SegmentState
    # When the verdict may change by the passing of time alone.
    due_at: datetime | None = None
    # Whether all that differs in it is accepted, or explained by logged drops.
    is_waived: bool = False


class Move(NamedTuple):
    """One day's next state, with the results and the news that go with it."""

    slot: Slot
    state: DayState
    results: Sequence[Result] = ()
    news: Sequence[News] = ()
