"""A hop among the other hops of its chain, so that a page can show where that has broken."""

from datetime import datetime
from typing import NamedTuple

from rowcall.audit import day_states
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config, Hop
from rowcall.core.model.results import Slot
from rowcall.selection import Selection
from rowcall.views.marks import mark, rated
from rowcall.views.watched import watched


class Link(NamedTuple):
    """The hop that leads to a stage."""

    stage: str
    check: str
    state: str


def links(
    tx: Transaction, config: Config, hop: Hop | None, slot: Slot | None, now: datetime
) -> list[Link]:
    """Gives the state of each hop of a chain: on the slot's day if it has one, else as a whole.

    A hop that is counted whole always has its state as a whole.
    """
    if not hop:
        return []
    stages = {hop.name_of(stage): stage for stage in (*hop.path[1:], *hop.later)}
    chosen = watched(tx, config, Selection.of(*stages))
    states = {one.status.table: one.state for one in rated(tx, chosen, now)}
    if slot and slot.day:
        stored = day_states.at(tx, [one.known.id for one in chosen], [slot], segments=False)
        for one in (one for one in chosen if not one.is_counted_whole):
            states[one.check.name] = mark(one, slot, stored[one.known.id].get(slot), now).state
    return [Link(stage, name, states[name]) for name, stage in stages.items()]
