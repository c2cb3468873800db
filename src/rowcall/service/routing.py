"""Which destination is to hear of what."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rowcall.arguments import matching
from rowcall.audit.encoding import hashed
from rowcall.config.document import did_you_mean
from rowcall.config.settings import Check, Config, Destination, Route, Subject, matches
from rowcall.core.incidents import Event, Incident
from rowcall.core.results import Verdict


@dataclass(frozen=True)
class Routing:
    config: Config
    # The file's checks and patterns, and the tables that those have found.
    subjects: Mapping[str, Subject]

    def wants(self, destination: Destination, about: Event | Incident) -> bool:
        return any(
            about.verdict in route.verdicts and self._concerns(route, about)
            for route in destination.routes
        )

    def is_wanted(self, about: Event | Incident) -> bool:
        return any(self.wants(destination, about) for destination in self.config.alerts)

    def mistakes(self) -> Iterator[str]:
        """Names the entries of `tables` that match no check, and so could swallow its alerts."""
        # Before a pattern has found its tables, any name may be one of them.
        found = [one.found_as for one in self.subjects.values() if one.found_as]
        if not all(any(map(pattern.covers, found)) for pattern in self.config.patterns):
            return
        for destination in self.config.alerts:
            for entry in (table for route in destination.routes for table in route.tables):
                if not matching(self.subjects, entry):
                    hint = did_you_mean(entry, self.subjects)
                    yield f"{destination.label}: {entry} under tables matches no check.{hint}"

    def checks_without_alerts(self) -> list[str]:
        routes = [route for one in self.config.alerts for route in one.routes]
        tables = [t for route in routes if Verdict.FAILED in route.verdicts for t in route.tables]
        names = (name for name, one in self.subjects.items() if isinstance(one, Check))
        return [name for name in names if not matches(name, tables)]

    def _concerns(self, route: Route, about: Event | Incident) -> bool:
        config = self.config
        if about.table:
            # A pattern that cannot list its tables may be hiding those that this route is for.
            is_pattern = any(about.table == pattern.name for pattern in config.patterns)
            return is_pattern or matches(config.present_name(about.table), route.tables)
        concerned = [one for one in self.subjects.values() if matches(one.name, route.tables)]
        return any(about.connection in one.connections for one in concerned or config.patterns)


def identity(destination: Destination) -> str:
    """Gives what the audit database knows a destination by, since its URL is a secret."""
    return hashed(destination.url)[:12]
