"""The login page, where a browser exchanges the token for a signed cookie."""

import re
import time
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from rowcall.web.guard import is_token
from rowcall.web.rendering import redirect, render

COOKIE = "rowcall_session"
SESSION_SECONDS = 30 * 86400

router = APIRouter()


def sessions(app: ASGIApp, token: str) -> ASGIApp:
    """Adds Starlette's sessions, signed with the token so that changing it logs everyone out."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        # Older Starlettes renew the cookie with every answer, so that it would never expire.
        # Only an answer that changed the session is therefore allowed to set it.
        async def inner(scope: Scope, receive: Receive, send_cookie: Send) -> None:
            before = dict(scope.get("session", {}))
            await app(
                scope,
                receive,
                lambda part: (send if scope.get("session", {}) == before else send_cookie)(part),
            )

        # Behind a proxy that ends TLS, only the browser's Origin shows that HTTPS is in use.
        origin = dict(scope.get("headers", ())).get(b"origin", b"")
        is_https = scope.get("scheme") == "https" or origin.startswith(b"https")
        signed = SessionMiddleware(inner, token, COOKIE, SESSION_SECONDS, https_only=is_https)
        await signed(scope, receive, send)

    return middleware


def here(request: Request) -> str:
    """Gives the page to come back to after login, as a relative link that suits any prefix."""
    if request.method != "GET":
        return ""
    return f"{request.scope['path'].lstrip('/')}?{request.scope['query_string'].decode('latin-1')}"


def form(request: Request, back: str, *, was_wrong: bool = False, status: int = 401) -> Response:
    return render(request, "login.html", status, back=back, was_wrong=was_wrong)


@router.get("/login")
def login_page(request: Request) -> Response:
    return form(request, "", status=200) if request.app.state.token else redirect("")


@router.post("/login")
def log_in(
    request: Request, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = ""
) -> Response:
    expected: str | None = request.app.state.token
    if not expected or not is_token(token, expected):
        return form(request, back, was_wrong=True)
    request.session["logged_in_at"] = time.time()
    return redirect(back.rstrip("?") if re.fullmatch(r"[a-z.]*\?[!-~]*", back) else "")


@router.post("/logout")
def log_out(request: Request) -> Response:
    if request.app.state.token:
        request.session.clear()
    return redirect("login")
