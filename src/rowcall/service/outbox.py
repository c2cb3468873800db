"""Works out which requests are owed to which destination. Nothing is sent or changed here.

A chat gets the events that it has not had. A pager's alerts follow the open incidents instead,
because an acceptance ends an incident without making an event.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from rowcall.audit import checks, events, incidents, pager_alerts
from rowcall.audit.encoding import hashed
from rowcall.audit.events import Unsent
from rowcall.audit.pager_alerts import PagerAlert
from rowcall.audit.store import Transaction
from rowcall.config.destinations import Destination
from rowcall.config.places import Place
from rowcall.config.settings import Config
from rowcall.core.incident_rules import reminder
from rowcall.core.incidents import Change, Event, Incident
from rowcall.service.routing import Routing, identity
from rowcall.views.watched import presence

# After this long, the events of a run that has not ended go out without waiting for the rest.
LONGEST_WAIT = timedelta(minutes=10)
# A check's name, or a connection's.
About = tuple[str | None, str | None]
T = TypeVar("T")


class Message(NamedTuple):
    """One request to a destination."""

    # The stored events that the destination has had once it takes this.
    covers: Sequence[Unsent]
    # What it says. Without any news, it resolves `alert`.
    news: Sequence[Event]
    alert: PagerAlert | None = None


@dataclass(frozen=True)
class Outbox:
    routing: Routing
    ready: Sequence[Unsent]
    # The checks and connections with events of a run that is still going on. Pagers wait for its
    # end, or they might resolve an alert and open it again.
    unsettled: set[About]
    still_open: Sequence[Incident]
    # Those of `still_open` that are to be told, and whose check is in the file.
    to_tell: Sequence[Incident]
    on_pagers: Sequence[PagerAlert]
    # By the id of each event that ends an outage: who has heard of that outage.
    heard: Mapping[int, set[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, tx: Transaction, config: Config, now: datetime, *, after_a_run: bool) -> "Outbox":
        """Reads what is owed. Three kinds of event are held back.

        Those of a run that is still going on wait, so that the run makes one message. Those of a
        check that has left the file wait until it is back, since another file may have to send
        them. Those of a muted check wait for the end of the mute.
        """
        has_pager = any(destination.pager for destination in config.alerts)
        unsent = events.unsent(tx)
        still_open = incidents.still_open(tx) if has_pager else []
        on_pagers = pager_alerts.everything(tx) if has_pager else []
        if not (unsent or still_open or on_pagers):
            return cls(Routing(config, {}), [], set(), [], [], [])
        known = checks.known(tx)
        is_in_file = presence(config, known)
        routing = Routing.read(tx, config, known, now)

        def may_be_told(about: Event | Incident) -> bool:
            return is_in_file(about) and about.table not in routing.muted

        unsent = [stored for stored in unsent if may_be_told(stored.event)]
        announced = (incident for incident in still_open if incident.announced)
        present = set(map(identity, config.alerts))
        is_time = after_a_run or any(stored.event.at < now - LONGEST_WAIT for stored in unsent)
        waiting = [] if is_time else [stored for stored in unsent if not stored.run_is_over]
        return cls(
            routing,
            ready=[stored for stored in unsent if is_time or stored.run_is_over],
            unsettled={_about(stored.event) for stored in waiting},
            still_open=still_open,
            to_tell=list(filter(may_be_told, announced)),
            on_pagers=[
                alert for alert in on_pagers if alert.destination in present or is_in_file(alert)
            ],
            heard={
                stored.id: events.heard_of_outage(tx, stored)
                for stored in unsent
                if stored.event.connection and stored.event.change.is_ending
            },
        )

    def is_empty(self) -> bool:
        return not self.ready and not any(map(self.messages, self.routing.config.alerts))

    def messages(self, destination: Destination) -> list[Message]:
        owed = self._owed(destination)
        if not destination.pager:
            return [Message(owed, [stored.event for stored in owed])] if owed else []
        warnings = [stored for stored in owed if stored.event.change is Change.WARNED]
        others = [stored for stored in owed if stored.event.change is not Change.WARNED]
        return [*self._changes(destination, others), *self._warnings(destination, warnings)]

    def _owed(self, destination: Destination) -> list[Unsent]:
        """Gives the ready events that a destination wants and has not had.

        The end of an outage goes to whoever has heard of that outage, whatever is muted by then.
        """
        own = identity(destination)
        owed = list[Unsent]()
        for stored in self.ready:
            if own in stored.delivered_to:
                continue
            if stored.id in self.heard:
                about = _about(stored.event)
                is_told_with_it = any(_about(other.event) == about for other in owed)
                is_owed = is_told_with_it or own in self.heard[stored.id]
            else:
                is_owed = self.routing.wants(destination, stored.event)
            if is_owed:
                owed.append(stored)
        return owed

    def _changes(self, destination: Destination, owed: Sequence[Unsent]) -> Iterator[Message]:
        """Opens or updates the alert of each check with bad news, and resolves the ended ones."""
        own = identity(destination)
        failing = set(map(_about, self.still_open))
        covers = _grouped(owed, lambda stored: _about(stored.event))
        alerts = _grouped((alert for alert in self.on_pagers if alert.destination == own), _about)
        wanted = filter(partial(self.routing.wants, destination), self.to_tell)
        for about, its_incidents in _grouped(wanted, _about).items():
            alert = alerts[about][0] if alerts[about] else self._new_alert(destination, about)
            has_bad_news = any(not stored.event.change.is_ending for stored in covers[about])
            if about not in self.unsettled and (has_bad_news or not alert.is_taken):
                yield Message(covers[about], list(map(reminder, its_incidents)), alert)
        # An alert whose URL has left the file may be this pager's, as after a change of its token.
        others = set(map(identity, self.routing.config.alerts)) - {own}
        staying = failing | self.unsettled
        for alert in self.on_pagers:
            if alert.destination not in others and _about(alert) not in staying:
                yield Message(covers[_about(alert)], [], alert)

    def _warnings(self, destination: Destination, owed: Sequence[Unsent]) -> Iterator[Message]:
        """Opens an alert for each check with warnings.

        Nothing resolves a warning, so its alert has another key than that of the check's failures.
        """
        for about, covers in _grouped(owed, lambda stored: _about(stored.event)).items():
            alert = self._new_alert(destination, about)
            news = [stored.event for stored in covers]
            yield Message(covers, news, replace(alert, key=f"{alert.key}-warning"))

    def _new_alert(self, destination: Destination, about: About) -> PagerAlert:
        """Makes the alert of a check or a connection.

        Its key includes where the connections lead, since two installations may have the same names
        and share a pager.
        """
        config = self.routing.config
        table, connection = about
        subject = self.routing.subjects.get(config.present_name(table or ""))
        names = sorted(subject.connections if subject else filter(None, [connection]))
        places = [str(Place.of(config.connections[name])) for name in names]
        parts = config.project, table, connection, places, sorted(map(str, destination.verdicts))
        key = f"rowcall-{hashed(repr(parts))}"
        # A renamed check keeps its key, and another check may have got its former name.
        while any(alert.key == key and _about(alert) != about for alert in self.on_pagers):
            key += "-2"
        return PagerAlert(
            destination=identity(destination), table=table, connection=connection, key=key
        )


def _about(thing: Event | Incident | PagerAlert) -> About:
    return thing.table, thing.connection


def _grouped(things: Iterable[T], about: Callable[[T], About]) -> dict[About, list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[about(thing)].append(thing)
    return groups
