"""A day's current results with its segments as one."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from rowcall.audit import results
from rowcall.audit.store import Transaction
from rowcall.core.incidents import cause_of, summary
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.measures import EXACT
from rowcall.core.model.results import TOTAL, Depth, Result, Slot, Verdict
from rowcall.core.next_steps import commands_for
from rowcall.views.columns import DifferingColumn, differing_columns
from rowcall.views.history import as_it_reads
from rowcall.views.marks import UNVERIFIED, Mark
from rowcall.views.watched import Watched


@dataclass
class Figures:
    """Rows and control totals of both sides, added up."""

    source: int = 0
    target: int = 0
    totals: dict[str, tuple[Decimal, Decimal]] = field(default_factory=dict)

    @classmethod
    def of(cls, some: Iterable[Result]) -> "Figures":
        found = cls()
        for result in some:
            found.source += result.source or 0
            found.target += result.target or 0
            for column, source, target in result.sums:
                ours, theirs = found.totals.get(column, (Decimal(0), Decimal(0)))
                found.totals[column] = EXACT.add(ours, source), EXACT.add(theirs, target)
        return found


class WholeDay(NamedTuple):
    """One day, or what has no date, with its segments as one. It has no results if not counted."""

    slot: Slot
    results: Sequence[Result]
    # Whether it has had attempts. They may no longer apply, so that it has no results.
    was_attempted: bool = False

    @property
    def by_weight(self) -> list[Result]:
        """The worst verdict first, and within it the largest difference."""
        return sorted(self.results, key=lambda result: (result.verdict.rank, -result.size))

    @property
    def columns(self) -> list[DifferingColumn]:
        return differing_columns(self.results)

    @property
    def worst(self) -> list[Result]:
        rank = min((result.latest_verdict.rank for result in self.results), default=None)
        return [result for result in self.by_weight if result.latest_verdict.rank == rank]

    @property
    def verdict(self) -> Verdict | None:
        return self.worst[0].latest_verdict if self.results else None

    @property
    def mark(self) -> Mark:
        """Its word by these results alone. A later error does not hide that they have failed."""
        has_failed = any(result.verdict is Verdict.FAILED for result in self.results)
        return Mark(Verdict.FAILED if has_failed else self.verdict or UNVERIFIED)

    @property
    def cause(self) -> str | None:
        cause = cause_of(self.worst[0]) if self.results else None
        return None if cause in tuple(Verdict) else cause

    @property
    def detail(self) -> str:
        if not self.results:
            return Lapse.LEFT_OUT.reason if self.was_attempted else "This was never counted."
        return self.worst[0].last_error or summary(self.worst)

    @property
    def depth(self) -> Depth | None:
        return self.results[0].depth if self.results else None

    @property
    def repair_command(self) -> str | None:
        lead = next(iter(self.by_weight), None)
        if lead is None or lead.verdict is not Verdict.FAILED or lead.delta is None:
            return None
        if "repair" not in commands_for(lead.cause, lead.scope):
            return None
        when = [] if self.slot == TOTAL else [str(self.slot)]
        return shlex.join(["rowcall", "repair", lead.table, *when])

    @property
    def figures(self) -> Figures | None:
        """None unless both sides were counted."""
        counted = [result for result in self.results if result.delta is not None]
        return Figures.of(counted) if counted else None


def whole_days(
    tx: Transaction, watched: Watched, slots: Sequence[Slot], now: datetime
) -> list[WholeDay]:
    stored = results.current_at(tx, watched.known.id, slots, now=now)
    return as_they_read(stored, watched, slots)


def as_they_read(stored: Iterable[Result], check: Watched, slots: Sequence[Slot]) -> list[WholeDay]:
    attempted = check.days.attempted
    return [
        day._replace(was_attempted=day.slot.day is not None and day.slot.day in attempted)
        for day in grouped((as_it_reads(result, check) for result in stored), slots)
    ]


def grouped(some: Iterable[Result], slots: Sequence[Slot] | None = None) -> list[WholeDay]:
    """Sorts results into these slots, or else into all that they have."""
    by_slot = defaultdict(list)
    for result in some:
        by_slot[result.slot].append(result)
    return [WholeDay(slot, by_slot[slot]) for slot in (list(by_slot) if slots is None else slots)]
