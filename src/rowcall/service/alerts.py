"""Delivers stored events, at least once to each destination that wants them."""

import logging
from dataclasses import replace
from datetime import datetime
from functools import partial
from uuid import uuid4

from rowcall.audit import checks, events, incidents, pager_alerts, runs
from rowcall.audit.leases import lease
from rowcall.audit.store import Audit, Transaction
from rowcall.clock import Clock
from rowcall.config.destinations import Destination
from rowcall.config.settings import Config
from rowcall.core.incident_rules import reminder
from rowcall.core.incidents import Change, Incident
from rowcall.export import some
from rowcall.service import messages, pagers, sending, webhooks
from rowcall.service.outbox import Message, Outbox
from rowcall.service.routing import Routing, identity
from rowcall.service.sending import NotTakenError
from rowcall.views.watched import presence

log = logging.getLogger(__name__)


def catch_up(config: Config, audit: Audit, now: datetime) -> bool:
    """Makes new events for the open incidents that a destination has not heard of.

    That happens after a destination or a route was added to the file. Gives False if some incident
    reaches nobody and a route has a mistake that may be the reason.
    """
    if not config.alerts:
        return True
    with audit.write() as tx:
        known = checks.known(tx)
        routing = Routing.read(tx, config, known, now)
        is_in_file = presence(config, known)
        told = [
            incident
            for incident in incidents.still_open(tx)
            if incident.announced and is_in_file(incident)
        ]
        told = [incident for incident in told if incident.table not in routing.muted]
        _remind(tx, routing, told, now)
    mistakes = list(routing.mistakes())
    for mistake in mistakes:
        log.warning(mistake)
    unheard = sorted({incident.subject for incident in told if not routing.is_wanted(incident)})
    if unheard:
        log.warning("No alert destination takes the open incidents of %s.", some(unheard))
    return not (mistakes and unheard)


def _remind(tx: Transaction, routing: Routing, told: list[Incident], now: datetime) -> None:
    chats = [destination for destination in routing.config.alerts if not destination.pager]
    last_run = runs.last(tx)
    for incident, heard in events.delivered(tx, told):
        lacking = (chat for chat in chats if identity(chat) not in heard)
        if last_run and any(routing.wants(chat, incident) for chat in lacking):
            again = replace(reminder(incident), at=max(now, incident.opened_at))
            events.add(tx, last_run.id, [again], delivered_to=heard)


def deliver(config: Config, audit: Audit, clock: Clock, *, after_a_run: bool) -> bool:
    """Sends what is ready to go. Gives False if any of that is still unsent."""

    def read_outbox() -> Outbox:
        with audit.read() as tx:
            return Outbox.read(tx, config, clock(), after_a_run=after_a_run)

    if not config.alerts or read_outbox().is_empty():
        return True
    with lease(audit, "alerts", wait=after_a_run) as held:
        if not held:
            return not after_a_run
        outbox = read_outbox()
        left = [
            message
            for destination in config.alerts
            for message in _deliver_to(config, audit, destination, outbox.messages(destination))
        ]
        kept = {unsent.id for message in left for unsent in message.covers}
        done = [unsent for unsent in outbox.ready if unsent.id not in kept]
        with audit.write() as tx:
            events.save_progress(tx, [unsent for unsent in done if unsent.delivered_to], clock())
            # Nobody wants these now. `catch_up` makes them again for whoever comes to want them.
            events.drop(tx, [unsent for unsent in done if not unsent.delivered_to])
    return not left


def _deliver_to(
    config: Config, audit: Audit, destination: Destination, owed: list[Message]
) -> list[Message]:
    """Sends until the destination refuses one, and gives those that are left."""
    for index, message in enumerate(owed):
        # Nothing resolves the alert of a warning, so it is not remembered.
        is_warning = any(event.change is Change.WARNED for event in message.news)
        alert = None if is_warning else message.alert
        if alert:
            # Note first that the pager's state is unknown, since the request may arrive and its
            # answer be lost.
            with audit.write() as tx:
                pager_alerts.save(tx, replace(alert, is_taken=False))
        deliveries = [unsent.delivered_to for unsent in message.covers]
        reached = set.intersection(*deliveries) if deliveries else set()
        try:
            _send(config, audit, destination, message, reached)
        except NotTakenError as problem:
            _note_delivery(audit, message, reached.copy())
            log.warning("%s: %s. The alert is kept, and sent later.", destination.label, problem)
            return owed[index:]
        log.info("Alert sent", extra={"to": destination.label, "events": len(message.covers)})
        _note_delivery(audit, message, {identity(destination)})
        if alert:
            with audit.write() as tx:
                if message.news:
                    pager_alerts.save(tx, replace(alert, is_taken=True))
                else:
                    pager_alerts.remove(tx, alert)
    return []


def _note_delivery(audit: Audit, message: Message, to: set[str]) -> None:
    if lacking := [unsent for unsent in message.covers if not to <= unsent.delivered_to]:
        for unsent in lacking:
            unsent.delivered_to |= to
        with audit.write() as tx:
            events.save_progress(tx, lacking, None)


def _send(
    config: Config, audit: Audit, destination: Destination, message: Message, reached: set[str]
) -> None:
    news = message.news
    alert = message.alert
    body = partial(messages.body, config, news)
    tone = messages.tone(news)
    if not alert:
        fields = partial(webhooks.fields, config, audit, news)
        sending.send(destination, messages.title(config, news), body, tone, reached, fields)
    elif news:
        title = messages.pager_title(config, news)
        link = messages.worst_link(config, news)
        pagers.open_alert(destination, alert.key, title, body(messages.LONGEST_BODY), tone, link)
    else:
        pagers.resolve_alert(destination, alert.key)


def send_test(config: Config, destination: Destination) -> str:
    """Sends a test message, and gives what was done."""
    title = "rowcall: test"
    text = f"This is a test. Alerts of the project {config.project} arrive here."
    if not destination.pager:
        fields = partial(webhooks.payload, config, [])
        sending.send(destination, title, lambda room: text[:room], "info", set(), fields)
        return "sent"
    key = f"rowcall-test-{uuid4().hex}"
    pagers.open_alert(destination, key, title, text, "failure")
    pagers.resolve_alert(destination, key)
    return "opened an alert, and resolved it"
