"""Which destination is to hear of what."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from rowcall.audit import decisions
from rowcall.audit.encoding import hashed
from rowcall.audit.store import Transaction
from rowcall.config.destinations import Destination, Route
from rowcall.config.document import did_you_mean
from rowcall.config.globs import matches, names_check
from rowcall.config.settings import Check, Config, Pattern, Subject
from rowcall.core.incidents import Event, Incident
from rowcall.core.model.results import Verdict
from rowcall.selection import labels_in, matching
from rowcall.views.watched import Known, in_file


@dataclass(frozen=True)
class Routing:
    config: Config
    # The file's checks and patterns, and the tables that those have found.
    subjects: Mapping[str, Subject]
    # The names of the checks that are muted.
    muted: Collection[str] = ()

    @classmethod
    def read(cls, tx: Transaction, config: Config, known: Known, now: datetime) -> "Routing":
        return cls(config, in_file(config, known), decisions.mutes(tx, now))

    def wants(self, destination: Destination, about: Event | Incident) -> bool:
        return any(
            about.verdict in route.verdicts and self._concerns(route, about)
            for route in destination.routes
        )

    def is_wanted(self, about: Event | Incident) -> bool:
        return any(self.wants(destination, about) for destination in self.config.alerts)

    def mistakes(self) -> Iterator[str]:
        """Names each table, owner or tag of a route that matches no check, as after a typo."""
        owners, tags = labels_in(self.config)
        # Before a pattern has found its tables, any name may be one of them.
        are_all_found = all(map(self._has_found_a_table, self.config.patterns))
        for destination in self.config.alerts:
            for route in destination.routes:
                for key, entries, known in (
                    ("tables", route.tables if are_all_found else (), list(self.subjects)),
                    ("owners", route.owners, owners),
                    ("tags", route.tags, tags),
                ):
                    for entry in entries:
                        if matching(known, entry):
                            continue
                        hint = did_you_mean(entry, known)
                        yield f"{destination.label}: {entry} under {key} matches no check.{hint}"

    def checks_without_alerts(self) -> list[str]:
        routes = [
            route
            for destination in self.config.alerts
            for route in destination.routes
            if Verdict.FAILED in route.verdicts
        ]
        checks = (subject for subject in self.subjects.values() if isinstance(subject, Check))
        return [check.name for check in checks if not any(_takes(route, check) for route in routes)]

    def _concerns(self, route: Route, about: Event | Incident) -> bool:
        """Tells whether a route is for this check, or for an unmuted check on this connection."""
        if about.table:
            subject = self.subjects.get(self.config.present_name(about.table))
            return bool(subject and _takes(route, subject))
        concerned = [subject for subject in self.subjects.values() if _takes(route, subject)]
        return any(
            about.connection in subject.connections and subject.name not in self.muted
            for subject in concerned
            if isinstance(subject, Check) or self._stands_in(subject, route, concerned)
        )

    def _stands_in(self, pattern: Pattern, route: Route, concerned: Sequence[Subject]) -> bool:
        """Tells whether a pattern has found no table yet, and this route may be for one of them."""
        is_for_others = any(isinstance(subject, Check) for subject in concerned)
        is_wanted = matches(pattern.name, route.tables) or not is_for_others
        return is_wanted and not self._has_found_a_table(pattern)

    def _has_found_a_table(self, pattern: Pattern) -> bool:
        found = (subject.found_as for subject in self.subjects.values() if subject.found_as)
        return any(map(pattern.covers, found))


def _takes(route: Route, subject: Subject) -> bool:
    # Every route's `tables` fit a pattern: if it cannot list its tables, any of them may be one
    # that the route is for.
    is_named = isinstance(subject, Pattern) or names_check(subject.name, route.tables)
    return is_named and subject.labels.fit(route.owners, route.tags)


def identity(destination: Destination) -> str:
    """Gives what the audit database knows a destination by, since its URL is a secret."""
    return hashed(destination.url)[:12]
