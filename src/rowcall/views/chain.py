"""A hop among the other hops of its chain, so that a page can show where that has broken."""

from datetime import datetime
from typing import NamedTuple

from rowcall.audit import checks, day_states
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config, Hop
from rowcall.core.model.results import Slot
from rowcall.selection import Selection
from rowcall.views.marks import mark, rated
from rowcall.views.watched import in_file, watched


class Link(NamedTuple):
    """The hop that leads to a stage."""

    stage: str
    check: str
    state: str


def branches(
    tx: Transaction, config: Config, hop: Hop | None, slot: Slot | None, now: datetime
) -> list[list[Link]]:
    """Gives the hops of each way from a chain's first stage to a last one, this hop's own first.

    Their states are those of the slot's day if it has one. A hop that is counted whole always has
    its state as a whole.
    """
    if not hop:
        return []
    hops = (subject.hop for subject in in_file(config, checks.known(tx)).values())
    of_chain = [hop, *(other for other in hops if other and other.chain == hop.chain)]
    ways = dict.fromkeys((*other.path[1:], *other.later) for other in of_chain)
    names = {stage: hop.name_of(stage) for way in ways for stage in way}
    chosen = watched(tx, config, Selection.of(*names.values()))
    states = {check.status.table: check.state for check in rated(tx, chosen, now)}
    if slot and slot.day:
        stored = day_states.at(tx, [check.known.id for check in chosen], [slot], segments=False)
        for check in chosen:
            if not check.is_counted_whole:
                state = stored[check.known.id].get(slot)
                states[check.check.name] = mark(check, slot, state, now).state
    return [[Link(stage, names[stage], states[names[stage]]) for stage in way] for way in ways]
