"""An entry under `checks`, which knows the line of each of its keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rowcall.config.buckets import Buckets
from rowcall.config.connection import Connection
from rowcall.config.document import Document, Location
from rowcall.core.model.rules import Rules
from rowcall.errors import ConfigError


@dataclass
class Entry:
    """One entry under `checks`, with what it inherits."""

    document: Document
    location: Location
    keys: dict[str, Any]
    connections: Mapping[str, Connection]
    buckets: Buckets
    common: Rules
    # If it is a hop of a chain: the indexes of the stages that are its source and its target.
    ends: tuple[int, int] | None = None

    @property
    def typed(self) -> Mapping[str, Any]:
        """The check's own keys, without what it inherits."""
        own: Mapping[str, Any] = self.document.data["checks"][self.location[1]]
        return own

    def error(self, key: str, message: str, role: str | None = None) -> ConfigError:
        """Makes an error at the line that set the key, which may be under defaults."""
        side: Location = (role,) if role else ()
        if self.ends:
            side = "stages", self.ends[role != "source"]
        locations: list[Location] = [(*side, key), side, (key,)] if role else [(*side, key), (key,)]
        return self.error_at(locations, message)

    def error_at(self, endings: Sequence[Location], message: str) -> ConfigError:
        places = [(*base, *end) for end in endings for base in (self.location, ("defaults",))]
        place = next((place for place in places if place in self.document.lines), self.location)
        return self.document.error(place, message)
