"""What an acceptance or a take-back would apply to. A preview and its action both read it here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple, Self

from rowcall.actions.shown import facts_of, fingerprint, repeats
from rowcall.audit import day_states, decisions, results
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.incidents import cause_of
from rowcall.core.judging.acceptances import still_holding, what_is_accepted
from rowcall.core.judging.accepting import ACCEPTABLE, decidable, is_its_own
from rowcall.core.model.decisions import Acceptance, Decision, DecisionKind
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.results import Result, Slot, Verdict, by_check_and_slot
from rowcall.core.verification import lapsed
from rowcall.errors import OutdatedError
from rowcall.selection import Selection
from rowcall.views.watched import Watched, the_check, watched

OUTDATED = "The rows that differ, or the decisions on them, are not as shown, so nothing was done"


class Asked(NamedTuple):
    """The results that a decision is about: those of some days, or without `days` of no day."""

    table: str
    days: tuple[date, date] | None
    cause: str | None = None
    # These very slots of one check, in place of `days`.
    slots: Collection[Slot] = ()
    # The fingerprint that a preview gave, if there was one.
    shown: str | None = None


@dataclass(frozen=True)
class ToDecide:
    """The current results that were asked for. It can be used only within its transaction."""

    tx: Transaction
    asked: Asked
    kind: DecisionKind
    checks: Mapping[str, Watched]
    results: Sequence[Result]

    @classmethod
    def read(cls, tx: Transaction, config: Config, asked: Asked, kind: DecisionKind) -> Self:
        if asked.slots:
            chosen = [the_check(tx, config, asked.table)]
            stored = results.current_at(tx, chosen[0].known.id, asked.slots)
        else:
            chosen = watched(tx, config, Selection([asked.table]))
            ids = [check.known.id for check in chosen]
            days = asked.days or (date.max, date.max)
            stored = [
                result
                for result in results.current(tx, ids, *days)
                if bool(result.business_date) == bool(asked.days)
            ]
        checks = {check.known.name: check for check in chosen}
        current = [
            lapsed(result, Lapse.REDEFINED) if checks[result.table].is_redefined else result
            for result in stored
            if is_its_own(result)
        ]
        return cls(tx, asked, kind, checks, current)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: check.known.id for name, check in self.checks.items()}

    @cached_property
    def by_day(self) -> dict[tuple[str, Slot], list[Result]]:
        """The results by check and day. Lapsed ones are left out, as they must be counted again."""
        return by_check_and_slot(result for result in self.results if not result.is_lapsed)

    @cached_property
    def chosen(self) -> list[Result]:
        """The results that the decision would change."""
        if self.kind is DecisionKind.UNACCEPT:
            return [result for result, _ in self.acceptances]
        of_the_cause = decidable(self.results, self.asked.cause)
        return [result for result in of_the_cause if result.verdict in ACCEPTABLE]

    @cached_property
    def acceptances(self) -> list[tuple[Result, Acceptance]]:
        """The results for which an acceptance with the cause that was asked for still holds.

        Such a result reads pending, and not accepted, while a later change is under way.
        """
        stored = decisions.acceptances(self.tx, self.ids.values(), self._slots)
        found = []
        for (name, slot), current in self.by_day.items():
            check_id = self.ids[name]
            holding = still_holding(stored[check_id], slot, self._states[check_id][slot].segments)
            for result in current:
                acceptance = holding.get(result.segment_key)
                if acceptance and self.asked.cause in (None, cause_of(acceptance.result)):
                    found.append((result, acceptance))
        return found

    @cached_property
    def fingerprint(self) -> str:
        """Stands for what differs on the days that would change, and what was decided on them.

        It covers each day as a whole, since a preview also says what stays failed.
        """
        facts: list[object] = [(self.kind, self.asked.cause)]
        days = {(result.table, result.slot) for result in self.chosen}
        for name, slot in days:
            snapshot = self._states[self.ids[name]][slot].snapshot
            unequal = [
                result for result in self.by_day[name, slot] if result.verdict is not Verdict.OK
            ]
            verdicts = [(result.segment_key, result.verdict) for result in unequal]
            facts.append((name, slot, verdicts, what_is_accepted(unequal, snapshot)))
        slots = {slot for _, slot in days}
        for decision, about in decisions.of_days(self.tx, self.ids.values(), slots):
            facts.append((about.slot, facts_of(decision)))
        return fingerprint(facts)

    @property
    def is_as_shown(self) -> bool:
        """Whether nothing has changed since the preview. That holds too if there was none."""
        return self.asked.shown is None or self.asked.shown == self.fingerprint

    def is_done_already(self, decision: Decision) -> bool:
        """Tells whether a preview's form was sent twice, and has done its work the first time."""
        if self.is_as_shown or self.chosen:
            return False
        earlier = decisions.of_days(self.tx, self.ids.values(), self._slots)
        return bool(earlier) and repeats(decision, earlier[-1][0])

    def refuse_if_not_as_shown(self) -> None:
        if not self.is_as_shown:
            raise OutdatedError(OUTDATED)

    @cached_property
    def _slots(self) -> set[Slot]:
        return {slot for _, slot in self.by_day}

    @cached_property
    def _states(self) -> day_states.ByCheck:
        return day_states.at(self.tx, self.ids.values(), self._slots)
