"""Opens and resolves one alert under a key, on each kind of pager.

Apprise reads the URL and makes most requests. By itself it would page for a recovery, drop it,
resolve every alert at once, or take two alerts with the same title for one.
"""

from importlib import import_module
from typing import Any, NamedTuple

from rowcall.config.destinations import Destination, Pager
from rowcall.service.sending import SEND_SECONDS, attempt, notify, service_of

LONGEST_SUMMARY = 1024
RESOLVED = "rowcall: no incident of this is open any more"


class Controls(NamedTuple):
    """How to steer a pager's plugin: the attribute that holds the key, and values of `action`."""

    key_attribute: str = "dedup"
    # None leaves the action to the URL.
    opens: str | None = "trigger"
    # None if the plugin cannot resolve an alert by its key.
    resolves: str | None = "resolve"


CONTROLS = {
    Pager.PAGERDUTY: Controls(),
    Pager.OPSGENIE: Controls("alias", opens="new", resolves=None),
    Pager.JIRA: Controls("alias", opens="new", resolves=None),
    Pager.SPLUNK: Controls("entity_id", opens=None, resolves="recovery"),
    Pager.INCIDENT_IO: Controls(),
    Pager.ILERT: Controls(),
    Pager.SQUADCAST: Controls(),
    Pager.FIREHYDRANT: Controls(),
    Pager.GOALERT: Controls(resolves="close"),
    Pager.OPSIMATE: Controls(),
    Pager.PAGERTREE: Controls("thirdparty", opens="create"),
    Pager.SIGNL4: Controls("external_id"),
}


def open_alert(
    destination: Destination, key: str, title: str, body: str, tone: str, link: str | None = None
) -> None:
    """Opens an alert, or sends it again if one with this key is open."""
    service, controls = _service_for_key(destination, key)
    service.action = controls.opens or service.action
    if hasattr(service, "click"):
        service.click = service.click or link
    if destination.pager is Pager.PAGERDUTY:
        service.details["details"] = body
        body = title[:LONGEST_SUMMARY]
        title = ""
    elif destination.pager in (Pager.OPSGENIE, Pager.JIRA):
        # Of several requests with one alias, only the first one's responders would be told.
        service.batch_size = service.default_batch_size
    attempt(destination, lambda: notify(service, title, body, tone))


def resolve_alert(destination: Destination, key: str) -> None:
    service, controls = _service_for_key(destination, key)
    if controls.resolves:
        service.action = controls.resolves
        attempt(destination, lambda: notify(service, RESOLVED, RESOLVED, "success"))
    else:
        attempt(destination, lambda: _close_by_alias(destination, service, key))


def _service_for_key(destination: Destination, key: str) -> tuple[Any, Controls]:
    """Gives a pager's plugin, set to send under this key whatever its URL says."""
    assert destination.pager
    controls = CONTROLS[destination.pager]
    service = service_of(destination)
    setattr(service, controls.key_attribute, key)
    if destination.pager is Pager.SIGNL4:
        # A status in the URL would overrule the action.
        service.status = None
    return service, controls


def _close_by_alias(destination: Destination, service: Any, key: str) -> str | None:
    """Closes an alert of Opsgenie or Jira. Apprise closes only those that it remembers itself."""
    import requests

    plugin = import_module(type(service).__module__)
    is_jira = destination.pager is Pager.JIRA
    url_by_region = plugin.JIRA_API_LOOKUP if is_jira else plugin.OPSGENIE_API_LOOKUP
    alerts = url_by_region[service.region_name]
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
