"""Checks each request's host, origin, credentials and size before any route sees it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rowcall.config.settings import Config
from rowcall.errors import UsageError
from rowcall.service.scheduler import Service
from rowcall.web.login import is_logged_in, is_token

MOST_BYTES = 65_536
HEALTH = "/healthz"
OPEN_TO_ALL = (HEALTH, "/login")
# How the names of the headers start that proxies and tunnels add.
PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")
PROXY_REMEDY = (
    "set ROWCALL_TOKEN to a long secret, or proxy_signs_in: true if the proxy lets only "
    "signed-in people through"
)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def access_token(config: Config, host: str) -> str | None:
    """Gives the token that requests need. Without one, it refuses a set-up open to strangers."""
    if token := os.environ.get("ROWCALL_TOKEN", "").strip():
        return token
    if not is_loopback(host):
        raise UsageError(f"--host {host} would let anyone in; set ROWCALL_TOKEN to a long secret")
    public_host = urlsplit(config.public_url or "").hostname
    if public_host and not is_loopback(public_host) and not config.proxy_signs_in:
        raise UsageError(f"Anyone who reaches public_url could read and accept; {PROXY_REMEDY}")
    return None


@dataclass(frozen=True)
class Guard:
    """Middleware that refuses a request, or reads its whole body and passes it on."""

    app: ASGIApp
    token: str | None
    # The configuration is taken from here for each request, since a reload may replace it.
    service: Service
    # This builds the refusal from the request, a status and a reason.
    refuse: Callable[[Request, int, str], Response]

    @property
    def config(self) -> Config:
        return self.service.config

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        body = b""
        objection = self._objection(request)
        # A form that is refused only for want of a login is still read, so that the login page can
        # keep what the person typed.
        lacks_login = None
        if objection and objection[0] == 401 and _is_a_form(request):
            lacks_login = objection
            objection = None
        while not objection:
            message = await receive()
            if message["type"] == "http.disconnect":
                # Drop a request that was cut off: without its body it would run every check.
                return None
            body += message.get("body", b"")
            objection = _too_large(len(body))
            if not message.get("more_body"):
                break
        if objection := lacks_login or objection:
            scope["body"] = body[:MOST_BYTES]
            return await self.refuse(request, *objection)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _objection(self, request: Request) -> tuple[int, str] | None:
        """Gives the status and the reason to refuse the request with, if its headers give one."""
        if not self.token and (reason := self._why_from_a_stranger(request)):
            return 403, reason
        if request.method not in ("GET", "HEAD") and not self._is_from_own_page(request):
            return 403, "A page from another origin may not do this; behind a proxy, set public_url"
        needs_token = request.scope["path"] not in OPEN_TO_ALL
        if self.token and needs_token and not _is_authorized(request, self.token):
            return 401, "Send the token as Authorization: Bearer"
        length = request.headers.get("content-length", "")
        return _too_large(int(length[:20]) if length.isdecimal() else 0)

    def _why_from_a_stranger(self, request: Request) -> str | None:
        """Without a token, only this machine's users may ask, and those whom a proxy signed in."""
        host = _without_port(request.headers.get("host", "").lower())
        if self.config.proxy_signs_in:
            if host == urlsplit(self.config.public_url or "").hostname:
                return None
        elif _is_forwarded(request) and request.scope["path"] != HEALTH:
            return f"This request came through a proxy; {PROXY_REMEDY}"
        # Refuse other host names, or a web page whose name resolves to loopback could read
        # everything.
        if not is_loopback(host):
            return "This Host is not rowcall's; set ROWCALL_TOKEN, or public_url and proxy_signs_in"
        return None

    def _is_from_own_page(self, request: Request) -> bool:
        """Tells whether one of our pages sent it, or a program, which names no origin."""
        origin = request.headers.get("origin")
        if origin is None:
            return True
        # A proxy may have rewritten Host, so ask the browser instead: it says in Sec-Fetch-Site
        # where a request comes from, and no page can forge that.
        may_be_proxied = self.token or self.config.proxy_signs_in
        if may_be_proxied and (site := request.headers.get("sec-fetch-site")):
            return site == "same-origin"
        own = {request.headers.get("host", ""), urlsplit(self.config.public_url or "").netloc}
        return origin.lower().partition("://")[2] in {name.lower() for name in own if name}


def _is_a_form(request: Request) -> bool:
    return request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")


def _is_forwarded(request: Request) -> bool:
    # By default nginx adds none of these headers. It speaks HTTP/1.0, though, and no browser does.
    is_marked = any(name.startswith(PROXY_HEADERS) for name in request.headers)
    return is_marked or request.scope["http_version"] == "1.0"


def _is_authorized(request: Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    return is_token(offered, token) if scheme.lower() == "bearer" else is_logged_in(request)


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _too_large(size: int) -> tuple[int, str] | None:
    return (413, f"A request body has at most {MOST_BYTES:,} bytes") if size > MOST_BYTES else None
