"""Checks each request's host, origin, credentials and size before any route sees it."""

import hmac
import os
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rowcall.config.settings import Config
from rowcall.errors import UsageError

MOST_BYTES = 65_536
OPEN_TO_ALL = ("/healthz", "/login")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def access_token(config: Config, host: str) -> str | None:
    """Gives the token that requests need. Without one, it refuses to let strangers reach `host`."""
    token = os.environ.get("ROWCALL_TOKEN", "").strip() or None
    if not token and not is_loopback(host):
        raise UsageError(f"--host {host} would let anyone in; set ROWCALL_TOKEN to a long secret")
    return token


def is_token(offered: str, token: str) -> bool:
    return hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode())


@dataclass(frozen=True)
class Guard:
    """Middleware that refuses a request, or reads its whole body and passes it on."""

    app: ASGIApp
    token: str | None
    public_url: str | None
    # This builds the refusal from the request, a status and a reason.
    refuse: Callable[[Request, int, str], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, body = Request(scope), b""
        objection = self._objection(request)
        while not objection:
            message = await receive()
            if message["type"] == "http.disconnect":
                # Drop a request that was cut off: without its body it would run every check.
                return None
            body += message.get("body", b"")
            objection = _too_large(len(body))
            if not message.get("more_body"):
                break
        if objection:
            return await self.refuse(request, *objection)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _objection(self, request: Request) -> tuple[int, str] | None:
        """Gives the status and the reason to refuse the request with, if its headers give one."""
        host, public = request.headers.get("host", "").lower(), urlsplit(self.public_url or "")
        own = {host, public.netloc.lower()} - {""}
        # Without a token, a web page whose host name resolves to loopback could read everything.
        if (
            not self.token
            and not is_loopback(_without_port(host))
            and host != public.netloc.lower()
        ):
            return 403, "This Host is not rowcall's; set ROWCALL_TOKEN, or public_url"
        origin = request.headers.get("origin")
        is_foreign = origin is not None and origin.lower().partition("://")[2] not in own
        if is_foreign and request.method not in ("GET", "HEAD"):
            return 403, "A page from another origin may not do this"
        needs_token = request.scope["path"] not in OPEN_TO_ALL
        if self.token and needs_token and not _is_authorized(request, self.token):
            return 401, "Send the token as Authorization: Bearer"
        length = request.headers.get("content-length", "")
        return _too_large(int(length[:20]) if length.isdecimal() else 0)


def _is_authorized(request: Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    return is_token(offered, token) if scheme.lower() == "bearer" else bool(request.session)


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _too_large(size: int) -> tuple[int, str] | None:
    return (413, f"A request body has at most {MOST_BYTES:,} bytes") if size > MOST_BYTES else None
