"""Opens and resolves one alert under a key, on each kind of pager.

Apprise reads the URL and makes most requests. By itself it would page for a recovery, drop it, or
resolve every alert at once.
"""

from importlib import import_module
from typing import Any

from rowcall.config.destinations import Destination, Pager
from rowcall.service.sending import SEND_SECONDS, attempt, notify, service_of

LONGEST_SUMMARY = 1024
RESOLVED = "rowcall: no incident of this is open any more"


def open_alert(
    destination: Destination, key: str, title: str, body: str, tone: str, link: str | None = None
) -> None:
    """Opens an alert. If one with this key is open, the pager updates it and wakes nobody again."""
    service = service_of(destination)
    if destination.pager is Pager.PAGERDUTY:
        service.dedup, service.action, service.click = key, "trigger", service.click or link
        service.details["details"] = body
        title, body = "", title[:LONGEST_SUMMARY]
    elif destination.pager is Pager.SPLUNK:
        service.entity_id = key
    else:
        # Of several requests with one alias, only the first one's responders would be told.
        service.alias, service.action, service.batch_size = key, "new", service.default_batch_size
    attempt(destination, lambda: notify(service, title, body, tone))


def resolve_alert(destination: Destination, key: str) -> None:
    service = service_of(destination)
    if destination.pager is Pager.PAGERDUTY:
        service.dedup, service.action = key, "resolve"
    elif destination.pager is Pager.SPLUNK:
        service.entity_id, service.action = key, "recovery"
    else:
        return attempt(destination, lambda: _close_by_alias(destination, service, key))
    return attempt(destination, lambda: notify(service, RESOLVED, RESOLVED, "success"))


def _close_by_alias(destination: Destination, service: Any, key: str) -> str | None:
    """Closes an alert of Opsgenie or Jira. Apprise closes only those that it remembers itself."""
    import requests

    plugin = import_module(type(service).__module__)
    is_jira = destination.pager is Pager.JIRA
    alerts = (plugin.JIRA_API_LOOKUP if is_jira else plugin.OPSGENIE_API_LOOKUP)[
        service.region_name
    ]
    try:
        answer = requests.post(
            f"{alerts}/{key}/close",
            params={"identifierType": "alias"},
            json={"source": "rowcall", "note": RESOLVED},
            headers={"Authorization": f"GenieKey {service.apikey}"},
            verify=service.verify_certificate,
            timeout=SEND_SECONDS,
            allow_redirects=False,
        )
    except requests.RequestException as error:
        return f"it cannot be reached ({type(error).__name__})"
    return None if answer.status_code in (200, 202) else f"it answered {answer.status_code}"
