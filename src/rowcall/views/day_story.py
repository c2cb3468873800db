"""What has happened around one day: its last incident, lapsed acceptances, edits and a mute."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from rowcall.audit import checks, day_states, decisions, incidents, results
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.incidents import Incident
from rowcall.core.judging.acceptances import still_holding
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.core.model.results import Slot
from rowcall.views.definitions import Edit, edit_in_file, edits
from rowcall.views.watched import Watched


class LapsedAcceptance(NamedTuple):
    decision: Decision
    why: str


@dataclass(frozen=True)
class DayStory:
    last_incident: Incident | None
    lapsed_acceptances: list[LapsedAcceptance]
    # The edits of the check since the day was first counted.
    edits: list[Edit]
    mute: Decision | None


def day_story(
    tx: Transaction, config: Config, watched: Watched, slot: Slot, now: datetime
) -> DayStory:
    definitions = checks.definitions_of(tx, watched.known.id)
    since_counted = [
        edit
        for edit in edits(definitions)
        if edit.at and results.has_any_before(tx, watched.known.id, slot, edit.at)
    ]
    if watched.is_redefined and definitions:
        since_counted += edit_in_file(tx, config, watched.check, definitions[-1])
    return DayStory(
        last_incident=incidents.last_of(tx, watched.known.name, slot),
        lapsed_acceptances=list(dict.fromkeys(_lapsed_acceptances(tx, watched, slot))),
        edits=since_counted,
        mute=decisions.mutes(tx, now).get(watched.known.name),
    )


def _lapsed_acceptances(
    tx: Transaction, watched: Watched, slot: Slot
) -> Iterator[LapsedAcceptance]:
    """Finds the acceptances that nobody took back, and that no longer hold."""
    check_id = watched.known.id
    accepted = decisions.acceptances(tx, [check_id], [slot])[check_id]
    state = day_states.at(tx, [check_id], [slot])[check_id].get(slot) if accepted else None
    if state is None:
        return
    latest = {
        tuple((about.segment or {}).items()): decision
        for decision, about in decisions.of_days(tx, [check_id], [slot])
    }
    holding = still_holding(accepted, slot, state.segments)
    for segment, acceptance in accepted[slot].items():
        if latest[segment].kind is not DecisionKind.ACCEPT:
            continue
        # An acceptance of format 0001 has no definition of its own.
        accepted_under = acceptance.result.definition or state.definition
        verdict = state.segments[segment].verdict if segment in state.segments else None
        if watched.is_redefined or accepted_under != watched.known.definition:
            why = "the check has changed since"
        elif segment in holding:
            continue
        elif verdict is None or verdict.is_settled:
            why = "that difference is gone"
        else:
            why = "the difference is no longer the one that was accepted"
        yield LapsedAcceptance(acceptance.decision, why)
