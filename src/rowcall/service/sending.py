"""Hands one message to one service through Apprise, within a deadline."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from rowcall.audit.encoding import hashed
from rowcall.config.destinations import Destination
from rowcall.deadlines import within
from rowcall.redaction import MASK, Secrets

SEND_SECONDS = 30
# The pauses after an answer that says "too many requests".
BUSY_PAUSES = (2, 8)
LEAST_ROOM = 40
# The characters that are kept free for what stands between a title and the body.
TITLE_SEPARATOR_ROOM = 4


class NotTakenError(Exception):
    """A service has not taken a message. The text says why, and holds no part of its URL."""


def send(
    destination: Destination,
    title: str,
    body: Callable[[int], str],
    tone: str,
    reached: set[str],
    fields: Callable[[], Mapping[str, object]],
) -> None:
    """Sends a message to a chat, a mailbox or a webhook.

    `body` is called with the number of characters that fit, and gives the text. `fields` is
    called only for a JSON webhook, and gives what that gets beside the text.

    A URL may name several recipients. Those in `reached` are passed over, and each that takes the
    message is added, so that one bad address does not make the others get it again and again.
    """
    from apprise.plugins.custom_json import NotifyJSON

    service = service_of(destination)
    if isinstance(service, NotifyJSON):
        service.payload_extras = {**fields(), **service.payload_extras}

    def name(recipient: object) -> str:
        return hashed(f"{destination.url} {recipient!r}")[:12]

    service.is_delivered = lambda recipient, *_, **__: name(recipient) in reached
    service.mark_delivered = lambda recipient, *_, **__: reached.add(name(recipient))
    is_title_in_body = not service.title_maxlen or service.overflow_amalgamate_title
    limit = service.body_maxlen
    if is_title_in_body:
        limit -= _size(service, title) + TITLE_SEPARATOR_ROOM
    text = body(max(limit, LEAST_ROOM))
    while (size := _size(service, text)) > limit and len(text) > LEAST_ROOM:
        text = body(max(len(text) * limit // size, LEAST_ROOM))
    attempt(destination, lambda: notify(service, title, text, tone))


def _size(service: Any, text: str) -> int:
    """Measures a text as it is sent, since escaping it for a service's markup makes it longer."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    markup = service.resolve_format(NotifyFormat.TEXT)
    escaped = convert_between(NotifyFormat.TEXT, markup, text)  # type: ignore[no-untyped-call]
    return len(service.dialect_convert(escaped, markup))


def service_of(destination: Destination) -> Any:
    """Gives Apprise's plugin for a destination, with the settings of its URL."""
    import apprise

    # A redirect may lead to a login page, whose 200 would count as delivery. Apprise's own
    # deadline is off, since the thread that it leaves behind keeps the process from ending.
    asset = apprise.AppriseAsset(http_redirects=False, service_timeout=0, async_mode=False)
    return apprise.Apprise.instantiate(destination.url, asset=asset)


def notify(service: Any, title: str, body: str, tone: str) -> str | None:
    """Sends through a plugin, and gives what went wrong, if anything."""
    import apprise

    with apprise.Apprise(service).notify(body, title, tone, apprise.NotifyFormat.TEXT) as result:
        # Read the whole log: one that is read in part keeps a lock, and Apprise would hang on that
        # when it cleans up.
        complaints = [entry.message.rstrip(".") for entry in result.logs()]
        return None if result else next(iter(complaints), "it refused")


def attempt(destination: Destination, request: Callable[[], str | None]) -> None:
    """Calls `request`, which gives its problem or None, and raises NotTakenError on a problem.

    After "too many requests" it waits and tries again.
    """

    def patiently() -> str | None:
        for pause in BUSY_PAUSES:
            problem = request()
            if not re.search(r"\b429\b", problem or ""):
                return problem
            time.sleep(pause)
        return request()

    try:
        problem = within(SEND_SECONDS, patiently)
    except TimeoutError as error:
        raise NotTakenError(str(error)) from None
    if problem:
        # Any part of the URL may be a token.
        parts = re.split("[/:@?&=]", destination.url.partition("://")[2])
        secrets = Secrets({unquote(part): MASK for part in parts if len(part) > 3})
        raise NotTakenError(secrets.hide(problem))
