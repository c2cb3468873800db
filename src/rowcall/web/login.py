"""The login page, where a browser exchanges the token for a signed cookie."""

import hmac
import re
from collections.abc import Collection
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from itsdangerous import TimestampSigner

from rowcall.web.rendering import redirect, render

SESSION_SECONDS = 30 * 86400
# The prefix of the cookie for a login over HTTPS. That needs a name of its own, since a browser
# does not let a page without TLS replace a secure cookie.
SECURE = "__Secure-"
DOWNLOADS = ("check.csv", "evidence", "keys.csv", "keys.jsonl", "repair-file")

router = APIRouter()


def is_token(offered: str, token: str) -> bool:
    return hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode())


def is_logged_in(request: Request) -> bool:
    signer = _signer(request)
    return any(signer.validate(value, SESSION_SECONDS) for value in _own_cookies(request).values())


def _signer(request: Request) -> TimestampSigner:
    """Signs with the token and `public_url`, so that changing either logs everyone out."""
    public_url = request.app.state.background.service.config.public_url
    return TimestampSigner(request.app.state.token, salt=f"rowcall login{public_url or ''}")


def _cookie_name(request: Request) -> str:
    """Names this service's cookie, since a browser sends a host's cookies to all of its ports.

    Instances behind one `public_url` are one service, and share the login.
    """
    public_url = request.app.state.background.service.config.public_url
    address = public_url or f"{request.headers.get('host')} {request.scope['server'][1]}"
    digest = hmac.new(request.app.state.token.encode(), address.encode(), "sha256")
    return f"rowcall_{digest.hexdigest()[:12]}"


def _own_cookies(request: Request) -> dict[str, str]:
    own = _cookie_name(request)
    return {name: value for name, value in request.cookies.items() if name in (own, SECURE + own)}


def _set_cookie(response: Response, name: str, value: str, seconds: int) -> None:
    # Without a path, the browser keeps it to the folder that it sees the login page in. So other
    # applications behind the same proxy never get it.
    secure = name.startswith(SECURE)
    response.set_cookie(name, value, seconds, path=None, secure=secure, httponly=True)


def here(request: Request, previews: Collection[str]) -> str:
    """Gives the page to come back to after login, as a relative link that suits any prefix.

    A form that was sent to one of the `previews` is shown again as it was filled in, and not done.
    """
    path = request.scope["path"]
    query = request.scope["query_string"]
    if request.method != "GET":
        if path not in previews:
            return ""
        query = request.scope.get("body", b"")
    return f"{path.strip('/')}?{query.decode('latin-1')}"


def form(request: Request, back: str, *, was_wrong: bool = False, status: int = 401) -> Response:
    return render(request, "login.html", status, back=back, was_wrong=was_wrong)


@router.get("/login")
def login_page(request: Request) -> Response:
    if request.app.state.token and not is_logged_in(request):
        return form(request, "", status=200)
    return redirect("")


@router.post("/login")
def log_in(
    request: Request, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = ""
) -> Response:
    expected: str | None = request.app.state.token
    if not expected or not is_token(token, expected):
        return form(request, back, was_wrong=True)
    is_a_page = re.fullmatch(r"([a-z][a-z.-]*)?\?[!-~]*", back)
    if is_a_page and back.partition("?")[0] in DOWNLOADS:
        # A browser that is sent to a file keeps the form on screen, so a page leads to it.
        response = render(request, "download.html", file=back)
    else:
        response = redirect(back.rstrip("?") if is_a_page else "")
    # Behind a proxy that ends TLS, the browser's Origin may be all that shows HTTPS to be in use.
    origin = request.headers.get("origin", "")
    prefix = SECURE if request.scope["scheme"] == "https" or origin.startswith("https") else ""
    proof = _signer(request).sign("logged-in").decode()
    _set_cookie(response, prefix + _cookie_name(request), proof, SESSION_SECONDS)
    return response


@router.post("/logout")
def log_out(request: Request) -> Response:
    response = redirect("login")
    if request.app.state.token:
        for name in _own_cookies(request):
            _set_cookie(response, name, "", 0)
    return response
