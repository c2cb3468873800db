"""All that is known of one day of one check."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

from rowcall.audit import day_states, decisions, incidents, runs
from rowcall.audit.store import Transaction
from rowcall.core.accepting import decidable, is_its_own
from rowcall.core.decisions import Decision
from rowcall.core.incidents import Incident, Resolution
from rowcall.core.results import HISTORY, Result, Slot
from rowcall.views.marks import Mark, mark, rated
from rowcall.views.status import status
from rowcall.views.watched import Watched
from rowcall.views.whole_day import WholeDay, whole_days

# An acceptance or an error sends no SQL, so that of a day is looked for in so many of its runs.
RUNS_LOOKED_AT = 5


@dataclass(frozen=True)
class DayView:
    day: WholeDay
    mark: Mark
    # Its last incident, if it no longer has a result: `total` ends once a table or column is back.
    ended: Incident | None
    # Each with the number of segments that it was about.
    decisions: list[tuple[Decision, int]]

    @property
    def lead(self) -> Result | None:
        return next(iter(self.day.by_weight), None)

    @property
    def is_back(self) -> bool:
        """Whether it stood for a table or a column that is no longer missing."""
        resolution = self.ended and self.ended.resolution
        return resolution in (Resolution.HEALED, Resolution.ACCEPTED)

    @property
    def is_settled_since(self) -> bool:
        is_verified = self.day.verdict is None or self.day.verdict.is_settled
        return self.day.slot == HISTORY and self.mark.state == "ok" and not is_verified

    @property
    def decidable(self) -> list[Result]:
        return decidable(self.day.results)


def day_view(tx: Transaction, one: Watched, slot: Slot, now: datetime) -> DayView:
    (day,) = whole_days(tx, one, [slot])
    state = day_states.at(tx, [one.known.id], [slot], segments=False)[one.known.id].get(slot)
    own = mark(one, slot, state, now)
    if (
        slot == HISTORY
        and day.verdict
        and own.state == "ok"
        and not any(map(is_its_own, day.results))
    ):
        # Its result only sums up its days, which may have been settled since.
        (now_open,) = status(tx, [one], now)
        if now_open.failed or now_open.errors or now_open.pending:
            own = Mark(day.verdict, own.depth)
    ended = None if day.results else incidents.last_of(tx, one.known.name, slot)
    decided = list(Counter(own for own, _ in decisions.of_day(tx, one.known.id, slot)).items())
    view = DayView(day, own, ended if ended and ended.resolution else None, decided)
    # A table that is back may still lack its rows.
    return replace(view, mark=Mark(rated(tx, [one], now)[0].state)) if view.is_back else view


def latest_queries(tx: Transaction, attempts: list[Result]) -> list[runs.Queries]:
    recent = list({result.run_id: result.table for result in attempts if result.run_id}.items())
    return next(filter(None, (runs.queries_of(tx, *run) for run in recent[:RUNS_LOOKED_AT])), [])
