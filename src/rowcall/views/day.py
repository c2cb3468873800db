"""All that is known of one day of one check."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rowcall.audit import day_states, decisions, queries, results
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check, Config
from rowcall.core.incidents import Incident, Resolution
from rowcall.core.judging.accepting import decidable, is_its_own
from rowcall.core.model.compare import Status
from rowcall.core.model.decisions import Decision
from rowcall.core.model.results import HISTORY, TOTAL, Result, Slot
from rowcall.core.model.state import DayState
from rowcall.views.day_story import DayStory, day_story
from rowcall.views.marks import Mark, mark, rated
from rowcall.views.status import status
from rowcall.views.watched import Watched
from rowcall.views.whole_day import WholeDay, whole_days

# How many of a day's runs are searched for its SQL, since an acceptance or an error has none.
RUNS_LOOKED_AT = 5


@dataclass(frozen=True)
class DayView:
    day: WholeDay
    mark: Mark
    # Its last incident, if it no longer has a result: `total` ends once a table or column is back.
    ended: Incident | None
    # Each decision, with the number of segments that it was about.
    decisions: list[tuple[Decision, int]]
    story: DayStory
    # Why no run could give it a result, if none could.
    why_uncounted: str | None
    can_be_explained: bool
    is_past_retention: bool

    @property
    def lead(self) -> Result | None:
        return next(iter(self.day.by_weight), None)

    @property
    def is_back(self) -> bool:
        """Whether it stood for a table or a column that is no longer missing."""
        return _is_back(self.ended)

    @property
    def is_settled_since(self) -> bool:
        """Whether it is a history result that was not ok, but whose days are settled now."""
        is_verified = self.day.verdict is None or self.day.verdict.is_settled
        return self.day.slot == HISTORY and self.mark.state == "ok" and not is_verified

    @property
    def decidable(self) -> list[Result]:
        return decidable(self.day.results)

    @property
    def repair_command(self) -> str | None:
        return self.day.repair_command if self.can_be_explained else None


def day_view(
    tx: Transaction, config: Config, watched: Watched, slot: Slot, now: datetime
) -> DayView:
    (day,) = whole_days(tx, watched, [slot], now)
    story = day_story(tx, config, watched, slot, now)
    last = None if day.results else story.last_incident
    ended = last if last and last.resolution else None
    decided = Counter(decision for decision, _ in decisions.of_days(tx, [watched.known.id], [slot]))
    states = day_states.at(tx, [watched.known.id], [slot], segments=False)
    state = states[watched.known.id].get(slot)
    why_uncounted = _why_uncounted(watched, slot, now)
    return DayView(
        day=day,
        mark=_mark_of_page(tx, watched, day, state, ended, now),
        ended=ended,
        decisions=list(decided.items()),
        story=story,
        why_uncounted=why_uncounted,
        can_be_explained=not why_uncounted and _has_rows_to_compare(tx, watched, slot),
        is_past_retention=watched.check.rules.is_purged(slot.day, now),
    )


def _why_uncounted(watched: Watched, slot: Slot, now: datetime) -> str | None:
    rules = watched.check.rules
    if watched.is_counted_whole:
        return None if slot == TOTAL else "This table is counted whole."
    if slot == TOTAL and TOTAL not in watched.dateless:
        return "This table is counted by day."
    if slot == HISTORY and not rules.sweep:
        return "This check has sweep: off."
    if slot.day and slot.day > rules.calendar.day_of(now):
        return "This day has not begun."
    is_too_early = (
        slot.day < rules.first_day(now) if slot.day else not watched.check.has_started(now)
    )
    if is_too_early:
        return f"This check is counted since {rules.first_day(now)}."
    return None


def _has_rows_to_compare(tx: Transaction, watched: Watched, slot: Slot) -> bool:
    if slot == HISTORY or not isinstance(watched.check, Check):
        return False
    if slot == TOTAL and not watched.is_counted_whole:
        return False
    total = results.current_at(tx, watched.known.id, [TOTAL]) if watched.total else []
    return not any(
        result.status in (Status.ONLY_IN_SOURCE, Status.ONLY_IN_TARGET) for result in total
    )


def _mark_of_page(
    tx: Transaction,
    watched: Watched,
    day: WholeDay,
    state: DayState | None,
    ended: Incident | None,
    now: datetime,
) -> Mark:
    """Gives the day's own mark, or the check's where the day's alone would promise too much."""
    if _is_back(ended):
        # A table that is back may still lack its rows.
        return Mark(rated(tx, [watched], now)[0].state)
    own = mark(watched, day.slot, state, now)
    only_sums_up_days = day.slot == HISTORY and not any(map(is_its_own, day.results))
    if only_sums_up_days and day.verdict and own.state == "ok":
        # History's state leaves out its days, so its result's verdict holds while any is open.
        (check,) = status(tx, [watched], now)
        if check.failed or check.errors or check.pending:
            return own._replace(state=day.verdict)
    return own


def _is_back(ended: Incident | None) -> bool:
    return ended is not None and ended.resolution in (Resolution.HEALED, Resolution.ACCEPTED)


def latest_queries(tx: Transaction, attempts: Sequence[Result]) -> list[queries.Queries]:
    recent = list({result.run_id: result.table for result in attempts if result.run_id}.items())
    of_runs = (queries.of_run(tx, run_id, table) for run_id, table in recent[:RUNS_LOOKED_AT])
    return next(filter(None, of_runs), [])
