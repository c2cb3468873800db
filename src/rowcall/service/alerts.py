"""Sends stored events through Apprise: at least once to each destination that wants them."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import unquote

from rowcall.audit import checks, events
from rowcall.audit.encoding import hashed
from rowcall.audit.events import Unsent
from rowcall.audit.store import Audit
from rowcall.clock import Clock
from rowcall.config.settings import Config, Destination, Subject, matches
from rowcall.core.incidents import Change, Event
from rowcall.core.results import Verdict
from rowcall.redaction import mask
from rowcall.service import messages
from rowcall.service.lease import lease
from rowcall.views.watched import in_file, presence

log = logging.getLogger(__name__)
# After this long, the events of a run that has not ended go out without waiting for the rest.
LONGEST_WAIT = timedelta(minutes=10)


def deliver(config: Config, audit: Audit, clock: Clock, *, after_a_run: bool) -> bool:
    """Sends what is ready to go. Gives False if any of that is still unsent."""
    if not config.alerts or not _ready(config, audit, clock, after_a_run):
        return True
    with lease(audit, "alerts", wait=after_a_run) as held:
        if not held:
            return not after_a_run
        ready = _ready(config, audit, clock, after_a_run)
        with audit.read() as tx:
            subjects = in_file(config, checks.known(tx))
        stuck: set[int] = set()
        for destination in config.alerts:
            owed = [one for one in ready if is_owed(config, subjects, destination, one)]
            if owed and not _deliver_to(config, audit, destination, owed):
                stuck.update(one.id for one in owed)
        with audit.write() as tx:
            events.save_progress(tx, [one for one in ready if one.id not in stuck], clock())
    return not stuck


def _ready(config: Config, audit: Audit, clock: Clock, after_a_run: bool) -> list[Unsent]:
    """Picks the events to send now.

    A run makes one message, so between runs the events of one that is going on wait. Those of a
    check that has left the file wait until it is back, since another file may have to send them.
    """
    with audit.read() as tx:
        if unsent := events.unsent(tx):
            is_in_file = presence(tx, config)
            unsent = [one for one in unsent if is_in_file(one.event)]
    if after_a_run or any(one.event.at < clock() - LONGEST_WAIT for one in unsent):
        return unsent
    return [one for one in unsent if one.run_is_over]


def is_owed(
    config: Config, subjects: Mapping[str, Subject], destination: Destination, unsent: Unsent
) -> bool:
    event = unsent.event
    if _identity(destination) in unsent.delivered_to or event.verdict not in destination.verdicts:
        return False
    if event.table:
        # A pattern that cannot list its tables may be hiding those that this destination is for.
        is_pattern = any(event.table == pattern.name for pattern in config.patterns)
        return is_pattern or matches(config.present_name(event.table), destination.tables)
    concerned = [one for one in subjects.values() if matches(one.name, destination.tables)]
    return any(event.connection in one.connections for one in concerned or config.patterns)


def _identity(destination: Destination) -> str:
    return hashed(destination.url)[:12]


def _deliver_to(
    config: Config, audit: Audit, destination: Destination, owed: Sequence[Unsent]
) -> bool:
    news = [one.event for one in owed]
    body = partial(messages.body, config, news)
    if problem := send(destination, messages.title(config, news), body, _tone(news)):
        log.warning(
            "%s: %s. The alert is kept, and sent later.", label(config, destination), problem
        )
        return False
    log.info("Alert sent", extra={"to": label(config, destination), "events": len(owed)})
    for one in owed:
        one.delivered_to.add(_identity(destination))
    with audit.write() as tx:
        events.save_progress(tx, owed, None)
    return True


def label(config: Config, destination: Destination) -> str:
    """Names a destination by its number and scheme, since its URL is a secret."""
    scheme = destination.url.partition("://")[0]
    return f"Alert destination {config.alerts.index(destination) + 1} ({scheme})"


def _tone(news: Sequence[Event]) -> str:
    verdicts = {event.verdict for event in news if event.change is not Change.HEALED}
    return "failure" if verdicts - {Verdict.WARNING} else "warning" if verdicts else "success"


def send(
    destination: Destination, title: str, body: Callable[[int], str], tone: str = "info"
) -> str | None:
    """Sends one message, and gives what went wrong, if anything. `body` gets the room it has."""
    import apprise

    sender = apprise.Apprise(destination.url)
    services: list[Any] = list(sender)
    # A service without titles gets the title as part of the body.
    room = min(s.body_maxlen - (0 if s.title_maxlen else len(title) + 4) for s in services)
    complaints = _Complaints()
    logging.getLogger("apprise").addHandler(complaints)
    try:
        sent = sender.notify(
            title=title,
            body=body(max(room, 40)),
            notify_type=getattr(apprise.NotifyType, tone.upper()),
            body_format=apprise.NotifyFormat.TEXT,
        )
    finally:
        logging.getLogger("apprise").removeHandler(complaints)
    return None if sent else _without_secrets(complaints.first or "it refused", destination.url)


class _Complaints(logging.Handler):
    """Catches why Apprise failed, which it says only in its log."""

    first: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.first = self.first or record.getMessage().rstrip(".")


def _without_secrets(message: str, url: str) -> str:
    """Masks every part of the URL in a message, since any of them may be a token."""
    parts = re.split("[/:@?&=]", url.partition("://")[2])
    return mask(message, (unquote(part) for part in parts if len(part) > 3))
