"""Where the file's connections lead, and which of them lead elsewhere than was counted."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rowcall.audit.places import KnownPlace
from rowcall.config.places import Place
from rowcall.config.settings import Config
from rowcall.config.urls import FILE_DATABASES

BEFORE_SCHEMA = ", schema "


class MovedConnection(NamedTuple):
    """A connection that the file puts at another place than its results are from."""

    connection: str
    was: str
    now: str

    @property
    def refusal(self) -> str:
        return self.explained("nothing is counted there")

    def explained(self, consequence: str) -> str:
        return (
            f"The connection {self.connection} is at {self.now}, but this project's results are "
            f"from {self.was}, so {consequence}. If it is other data, give the file a "
            "project of its own. If the same data has moved, say so once: rowcall run --moved"
        )


def moves(config: Config, known: Mapping[str, KnownPlace]) -> list[MovedConnection]:
    found = []
    for name, place in places_in_file(config).items():
        if name not in known or not known[name].has_results:
            continue
        counted_at = known[name].place
        if "schema" in config.connections[name].unset_keys:
            # The file's schema cannot be read, so only the databases can be compared.
            counted_at = counted_at.partition(BEFORE_SCHEMA)[0]
        if counted_at != place:
            found.append(MovedConnection(name, counted_at, place))
    return found


def places_in_file(config: Config) -> dict[str, str]:
    """Gives the place of each connection in use, as the text that the audit keeps.

    What needs a variable that is not set is left out: the schema, or the whole connection.
    """
    folder = config.path.parent
    found = {}
    for name in config.databases_in_use:
        connection = config.connections[name]
        # The driver's arguments may name another host or database than the URL does.
        if connection.unset_keys & {"url", "connect_args"}:
            continue
        place = Place.of(connection)
        # A file in the configuration's folder, or named from it, moves with that folder.
        path = Path(connection.url.database or "")
        if place.engine in FILE_DATABASES and path.is_relative_to(folder):
            place = replace(place, database=os.path.relpath(path, folder))
        found[name] = str(place)
        if connection.schema and "schema" not in connection.unset_keys:
            found[name] += BEFORE_SCHEMA + connection.schema
    return found
