"""Loopback servers that stand in for pagers and chats, and refuse what those refuse.

Their rules are written after the services' API manuals, and prove nothing about a live service.
"""

import json
import re
from contextlib import contextmanager
from importlib import import_module

from tests.support.receivers import HttpReceiver


def fits(text, most):
    return isinstance(text, str) and 0 < len(text) <= most


def as_json(status, /, **fields):
    return status, json.dumps(fields).encode()


class Pager(HttpReceiver):
    """`open` has the text of each open alert by its key, and `pages` each that woke somebody."""

    def __init__(self):
        super().__init__()
        self.open, self.pages = {}, []

    def trigger(self, key, text):
        self.pages += [text] * (key not in self.open)
        self.open[key] = text

    def redirect_regions(self, monkeypatch, plugin, path):
        regions = getattr(
            import_module(f"apprise.plugins.{plugin}"), f"{plugin.upper()}_API_LOOKUP"
        )
        for region in regions:
            monkeypatch.setitem(regions, region, self.url + path)


class PagerDuty(Pager):
    ROUTING_KEY = "0123456789abcdef0123456789abcdef"

    def plug_in(self, monkeypatch):
        self.redirect_regions(monkeypatch, "pagerduty", "/v2/enqueue")
        return f"pagerduty://{self.ROUTING_KEY}@apikey"

    def answer(self, request):
        event = request.json
        key, payload = event.get("dedup_key"), event.get("payload", {})
        is_known = (request.path, event.get("routing_key")) == ("/v2/enqueue", self.ROUTING_KEY)
        is_whole = (
            fits(payload.get("summary"), 1024)
            and payload.get("source")
            and payload.get("severity") in ("critical", "error", "warning", "info")
        )
        if is_known and event["event_action"] == "resolve" and fits(key, 255):
            self.open.pop(key, None)
        elif is_known and event["event_action"] == "trigger" and is_whole and len(key or "") <= 255:
            self.trigger(key or len(self.pages), payload["summary"])
        else:
            return as_json(400, status="invalid event")
        return as_json(202, status="success", message="Event processed", dedup_key=key)


class Opsgenie(Pager):
    plugin = "opsgenie"

    def plug_in(self, monkeypatch):
        self.redirect_regions(monkeypatch, self.plugin, "/v2/alerts")
        return f"{self.plugin}://geniekey/@ana/@bo"

    def answer(self, request):
        alert = request.json
        if request.headers["Authorization"] != "GenieKey geniekey":
            return as_json(401, message="Could not authenticate")
        if closing := re.fullmatch(r"/v2/alerts/(.+)/close\?identifierType=alias", request.path):
            self.open.pop(closing[1], None)
        elif (
            request.path == "/v2/alerts"
            and fits(alert.get("message"), 130)
            and len(alert.get("alias", "")) <= 512
            and len(alert.get("description", "")) <= 15_000
        ):
            self.trigger(alert.get("alias", len(self.pages)), alert["message"])
        else:
            return as_json(422, message="Request body is not processable")
        return as_json(202, result="Request will be processed", requestId=str(self.attempts))


class Jira(Opsgenie):
    plugin = "jira"


class Splunk(Pager):
    def plug_in(self, monkeypatch):
        url = self.url + "/alert/{apikey}/{routing_key}"
        monkeypatch.setattr("apprise.plugins.splunk.NotifySplunk.notify_url", url)
        return "splunk://data@apikey"

    def answer(self, request):
        alert = request.json
        kind, key = alert.get("message_type"), alert.get("entity_id")
        if request.path != "/alert/apikey/data" or not kind:
            return as_json(400, result="failure")
        if kind == "RECOVERY":
            self.open.pop(key, None)
        elif kind in ("CRITICAL", "WARNING"):
            self.trigger(key, alert["entity_display_name"])
        return as_json(200, result="success", entity_id=key)


class EventPager(Pager):
    """Takes events that open or resolve the alert under a key, in the form that Apprise sends."""

    # Apprise's plugin, if the service's address is fixed in it.
    plugin = None
    # An event's fields, and the statuses that open and resolve. Each service adds its `key`.
    title = "title"
    status_field = "status"
    opens = None
    resolves = "resolved"

    def plug_in(self, monkeypatch):
        if self.plugin:
            monkeypatch.setattr(f"apprise.plugins.{self.plugin}.notify_url", self.url)
        return self.url_form.format(address=self.address)

    def answer(self, request):
        event = request.json
        key = event.get(self.key)
        if key and event.get(self.status_field) == self.resolves:
            self.open.pop(key, None)
        elif event.get(self.status_field) == self.opens:
            self.trigger(key or len(self.pages), event[self.title])
        else:
            return as_json(400)
        return as_json(200)


class IncidentIO(EventPager):
    plugin = "incidentio.NotifyIncidentIO"
    url_form = "incidentio://SOURCE/token"
    key = "deduplication_key"
    opens = "firing"


class ILert(EventPager):
    plugin = "ilert.NotifyILert"
    url_form = "ilert://integrationkey"
    key = "alertKey"
    title = "summary"
    status_field = "eventType"
    opens = "ALERT"
    resolves = "RESOLVE"


class Squadcast(EventPager):
    key = "event_id"
    title = "message"
    opens = "trigger"
    resolves = "resolve"

    def plug_in(self, monkeypatch):
        self.redirect_regions(monkeypatch, "squadcast", "/{key}")
        return "squadcast://webhookkey"


class FireHydrant(EventPager):
    plugin = "firehydrant.NotifyFireHydrant"
    url_form = "firehydrant://token"
    key = "idempotency_key"
    title = "summary"
    opens = "OPEN"
    resolves = "CLOSED"


class GoAlert(EventPager):
    url_form = "goalert://{address}/ab12cd34-ab12-4c5d-8e9f-0123456789ab"
    key = "dedup"
    title = "summary"
    status_field = "action"
    resolves = "close"


class OpsiMate(EventPager):
    url_form = "opsimate://apikey@{address}"
    key = "id"
    title = "alertName"
    opens = "firing"


class PagerTree(EventPager):
    plugin = "pagertree.NotifyPagerTree"
    url_form = "pagertree://int_integration"
    key = "id"
    status_field = "event_type"
    opens = "create"
    resolves = "resolve"


class Signl4(EventPager):
    plugin = "signl4.NotifySIGNL4"
    url_form = "signl4://teamsecret"
    key = "X-S4-ExternalID"
    status_field = "X-S4-Status"


EVENT_PAGERS = [IncidentIO, ILert, Squadcast, FireHydrant, GoAlert, OpsiMate, PagerTree, Signl4]


class Chat(HttpReceiver):
    """`texts` has what each message shows."""

    def __init__(self):
        super().__init__()
        self.texts = []


class Slack(Chat):
    def plug_in(self, monkeypatch):
        monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", self.url)
        return "slack://T00000000/B00000000/secrettoken"

    def answer(self, request):
        parts = request.json.get("attachments", [])
        blocks = [
            b for part in (request.json, *parts) for b in part.get("blocks", []) if "text" in b
        ]
        limits = {"header": 150, "section": 3000}
        if not all(fits(block["text"]["text"], limits[block["type"]]) for block in blocks):
            return 400, b"invalid_blocks"
        text = "\n".join(
            [*(p.get("text", "") for p in parts), *(b["text"]["text"] for b in blocks)]
        )
        if not text.strip():
            return 400, b"no_text"
        self.texts.append(text)
        return 200, b"ok"


class Discord(Chat):
    def plug_in(self, monkeypatch):
        monkeypatch.setattr("apprise.plugins.discord.NotifyDiscord.notify_url", self.url)
        return "discord://1234567890/secrettoken"

    def answer(self, request):
        content, embeds = request.json.get("content", ""), request.json.get("embeds", [])
        descriptions = [embed["description"] for embed in embeds]
        if len(content) > 2000 or not all(fits(text, 4096) for text in descriptions):
            return as_json(400, message="Invalid Form Body", code=50035)
        self.texts.append("\n".join([content, *descriptions]))
        return 204, b""


@contextmanager
def standing_in(service, monkeypatch):
    """Starts a service, and points Apprise's plugin at it. `apprise_url` then reaches it."""
    with service() as running:
        running.apprise_url = running.plug_in(monkeypatch)
        yield running
