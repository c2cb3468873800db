"""The oldest days whose difference a person has accepted as one finding of history."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from rowcall.audit import day_states, decisions
from rowcall.audit.store import Transaction
from rowcall.core.days import DaySet
from rowcall.core.history.coverage import Coverage
from rowcall.core.model.column_words import rows_in_words
from rowcall.core.model.decisions import Decision
from rowcall.core.model.results import HISTORY, UNSPLIT
from rowcall.core.model.state import coverage_of
from rowcall.views.watched import Watched


class AcceptedStretch(NamedTuple):
    coverage: Coverage
    decision: Decision

    def words_for(self, day: date) -> str:
        words = "This is among the oldest days, which differ"
        seen = self.coverage.snapshot_of(day)
        if seen and seen.sides.surplus < 0:
            lacking = -seen.sides.surplus
            words += f": the target lacks {lacking:,} of {rows_in_words(seen.sides.source.rows)}"
        elif seen and seen.sides.surplus:
            words += f": the target has {rows_in_words(seen.sides.surplus)} over"
        return f"{words}; accepted by {self.decision.by}: {self.decision.note}"


def accepted_stretches(tx: Transaction, chosen: Sequence[Watched]) -> dict[int, DaySet]:
    """Reads only the history of checks with an acceptance of it, since that is slow to load."""
    stretches = {check.known.id: DaySet() for check in chosen}
    decided = decisions.acceptances(tx, stretches.keys(), [HISTORY])
    coverages = _coverages(tx, [check for check in chosen if check.known.id in decided])
    return stretches | {key: own.lopsided.accepted for key, own in coverages.items()}


def accepted_stretch(tx: Transaction, check: Watched) -> AcceptedStretch | None:
    key = check.known.id
    coverage = _coverages(tx, [check])[key]
    if not coverage.lopsided.accepted:
        return None
    acceptance = decisions.acceptances(tx, [key], [HISTORY])[key].get(HISTORY, {}).get(UNSPLIT)
    return AcceptedStretch(coverage, acceptance.decision) if acceptance else None


def _coverages(tx: Transaction, chosen: Sequence[Watched]) -> dict[int, Coverage]:
    """Reads what history knows of each check. An edit in the file has outdated all of that."""
    states = day_states.at(tx, [check.known.id for check in chosen], [HISTORY])
    return {
        check.known.id: coverage_of(
            None if check.is_redefined else states[check.known.id].get(HISTORY),
            check.known.definition,
            alike={},
        )
        for check in chosen
    }
