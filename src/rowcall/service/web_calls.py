"""Calls a URL of the file. If that goes wrong, there is a warning, and nothing fails."""

import logging
from collections.abc import Mapping, Sequence
from urllib.parse import unquote_to_bytes

from rowcall.config.urls import without_login
from rowcall.deadlines import within
from rowcall.export import Record

log = logging.getLogger(__name__)


def call(
    typed: str,
    what: str,
    seconds: float,
    bodies: Sequence[Record] = (),
    headers: Mapping[str, str] | None = None,
) -> None:
    """Posts each of the bodies as JSON, all within one deadline. Without any, it sends a GET."""
    import requests

    url, login = without_login(typed)
    # The user and the password stay bytes, since requests would encode text as Latin-1.
    user, _, password = map(unquote_to_bytes, login.partition(":"))
    to_send: list[Record | None] = list(bodies) or [None]

    def send() -> None:
        for body in to_send:
            with requests.request(
                "POST" if bodies else "GET",
                url,
                json=body,
                headers=headers,
                auth=requests.auth.HTTPBasicAuth(user, password) if login else None,
                timeout=seconds,
                stream=True,
                # A redirect would turn a POST into a GET, whose 200 would count as delivery.
                allow_redirects=not bodies,
            ) as answer:
                if answer.is_redirect or not answer.ok:
                    raise requests.HTTPError(response=answer)

    try:
        within(seconds, send)
    except (OSError, ValueError) as error:
        # Its message would show the URL, which is a secret.
        refusal = getattr(error, "response", None)
        cause = type(error).__name__ if refusal is None else refusal.status_code
        log.warning("%s was not received (%s).", what, cause)
