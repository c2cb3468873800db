"""Keeps a project's results from mixing with those of another database, such as a dev copy."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rowcall.audit import decisions, places
from rowcall.audit.places import KnownPlace
from rowcall.audit.runs import this_login
from rowcall.audit.store import Transaction
from rowcall.config.places import Place
from rowcall.config.settings import Config
from rowcall.config.urls import FILE_DATABASES
from rowcall.core.model.decisions import Decision, DecisionKind


class MovedConnection(NamedTuple):
    """A connection that the file puts at another place than its results are from."""

    connection: str
    was: str
    now: str

    @property
    def refusal(self) -> str:
        return (
            f"The connection {self.connection} is at {self.now}, but this project's results are "
            f"from {self.was}, so nothing is counted there. If it is other data, give the file a "
            "project of its own. If the same data has moved, say so once: rowcall run --moved"
        )


def moves(config: Config, known: Mapping[str, KnownPlace]) -> list[MovedConnection]:
    return [
        MovedConnection(name, known[name].place, place)
        for name, place in _places(config).items()
        if name in known and known[name].has_results and known[name].place != place
    ]


def remember(
    tx: Transaction, config: Config, now: datetime, *, has_moved: bool
) -> Sequence[MovedConnection]:
    """Stores the file's places, and gives the moves that nobody has vouched for."""
    known = places.known(tx)
    found = moves(config, known)
    refused = [] if has_moved else found
    # A new name for the place of a name that has left the file is that connection, renamed.
    unused = {one.place: one for name, one in known.items() if name not in config.connections}
    changed = []
    for name, place in _places(config).items():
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


def _places(config: Config) -> dict[str, str]:
    """Gives the place of each connection in use, as the text that the audit keeps."""
    found = {}
    for name in config.databases_in_use:
        connection, folder = config.connections[name], config.path.parent
        place = Place.of(connection)
        # A file in the configuration's folder, or named from it, moves with that folder.
        path = Path(connection.url.database or "")
        if place.engine in FILE_DATABASES and path.is_relative_to(folder):
            place = replace(place, database=os.path.relpath(path, folder))
        found[name] = f"{place}, schema {connection.schema}" if connection.schema else str(place)
    return found
