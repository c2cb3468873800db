"""Builds the web application, and turns each kind of error into an HTTP answer."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from rowcall.errors import AuditError, BusyError, NotFoundError, OutdatedError, RowcallError
from rowcall.export import printable
from rowcall.service.background import Background
from rowcall.web import (
    actions,
    api,
    downloads,
    explanations,
    login,
    monitoring,
    pages,
    previews,
    repairs,
)
from rowcall.web.guard import Guard
from rowcall.web.rendering import render, way_to_root

STATUS: dict[type, int] = {NotFoundError: 404, OutdatedError: 409, BusyError: 429, AuditError: 503}
FOR_PROGRAMS = ("/api/", "/metrics", "/healthz", "/openapi.json")
# What is wrong with a page's parameter, by pydantic's type of error.
PROBLEMS = {
    "missing": "is missing",
    "int_parsing": "must be a whole number",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "literal_error": "must be {expected}",
    "bool_parsing": "must be true or false",
}


def create_app(background: Background, token: str | None) -> FastAPI:
    service = background.service
    # FastAPI's documentation pages are off because they load scripts from another host.
    app = FastAPI(title="rowcall", version=version("rowcall"), docs_url=None, redoc_url=None)
    # Its own redirect for a trailing slash is absolute, and would lose a proxy's host and prefix.
    app.router.redirect_slashes = False
    app.state.background = background
    app.state.token = token
    app.add_middleware(Guard, token=token, service=service, refuse=_refuse)
    app.include_router(api.router)
    app.include_router(monitoring.routes(service))
    for module in (pages, downloads, previews, actions, explanations, repairs, login):
        app.include_router(module.router, include_in_schema=False)
    for kind in (RowcallError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _answer)
    return app


def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        if error.status_code == 404 and request.scope["path"].endswith("/"):
            return _without_trailing_slash(request)
        response = _refuse(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        in_words = _for_a_program if _is_for_programs(request) else _for_a_person
        return _refuse(request, 422, "; ".join(map(in_words, error.errors()[:5])))
    return _refuse(request, STATUS.get(type(error), 422), str(error))


def _is_for_programs(request: Request) -> bool:
    path: str = request.scope["path"]
    return path.startswith(FOR_PROGRAMS)


def _for_a_program(mistake: Mapping[str, Any]) -> str:
    return f"{'.'.join(map(str, mistake['loc']))}: {mistake['msg']}"


def _for_a_person(mistake: Mapping[str, Any]) -> str:
    problem = PROBLEMS.get(mistake["type"], "cannot be read").format(**mistake.get("ctx", {}))
    return f"In this address, {mistake['loc'][-1]} {problem}"


def _without_trailing_slash(request: Request) -> Response:
    page = quote(request.scope["path"].strip("/"))
    query = request.scope["query_string"]
    after = f"?{query.decode('latin-1')}" if query else ""
    return RedirectResponse(f"./{way_to_root(request)}{page}{after}", 307)


def _refuse(request: Request, status: int, reason: str) -> Response:
    """Answers a program with JSON, and a person with the login form or an error page."""
    if _is_for_programs(request):
        response: Response = JSONResponse({"detail": printable(reason)}, status)
    elif status == 401:
        response = login.form(request, back=login.here(request, previews.PREVIEWS))
    else:
        response = render(request, "problem.html", status, reason=reason, code=status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
