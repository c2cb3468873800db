"""Keeps a project's results from mixing with those of another database, such as a dev copy."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from rowcall.audit import decisions, places
from rowcall.audit.places import KnownPlace
from rowcall.audit.runs import this_login
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.views.places import MovedConnection, moves, places_in_file


def remember(
    tx: Transaction, config: Config, now: datetime, *, has_moved: bool
) -> Sequence[MovedConnection]:
    """Stores the file's places, and gives the moves that nobody has vouched for."""
    known = places.known(tx)
    found = moves(config, known)
    refused = [] if has_moved else found
    # A new name for the place of a name that has left the file is that connection, renamed.
    unused = {
        stored.place: stored for name, stored in known.items() if name not in config.connections
    }
    changed = []
    for name, place in places_in_file(config).items():
        before = known.get(name) or unused.get(place)
        before = before or KnownPlace(connection=name, place=place, known_as=name)
        after = replace(before, connection=name, place=place)
        if after != known.get(name) and all(move.connection != name for move in refused):
            changed.append(after)
    places.save(tx, changed)
    if has_moved:
        decisions.add(tx, [_decision(move, now) for move in found])
    return refused


def _decision(move: MovedConnection, now: datetime) -> Decision:
    note = f"The same data has moved from {move.was} to {move.now}"
    kind = DecisionKind.MOVED
    return Decision(kind=kind, connection=move.connection, by=this_login(), at=now, note=note)
