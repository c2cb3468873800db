"""Pages from templates. They have no script, and load nothing."""

from base64 import b64encode
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup, escape

from rowcall.core.days import DAY
from rowcall.core.incidents import cause_of
from rowcall.core.model.column_words import MEANINGS
from rowcall.core.model.measured_depth import MeasuredDepth
from rowcall.core.model.measures import EXACT
from rowcall.core.model.results import Slot, segment_label, spans
from rowcall.export import counted, day_words, link, printable, signed, some, spoken
from rowcall.selection import labels_in
from rowcall.views.columns import column_labels, rows_words
from rowcall.views.depths import depth_text
from rowcall.views.marks import UNVERIFIED, Mark
from rowcall.web.forms import written

STYLE = (files("rowcall.web") / "templates" / "style.css").read_text(encoding="utf-8")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'; "
    f"style-src 'sha256-{b64encode(sha256(STYLE.encode()).digest()).decode()}'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
CAUSES = {
    "late": "The running day is behind",
    "missing_file": "The file is missing",
    "source_shrank": "The source lost rows that never arrived",
    "target_shrank": "The target lost rows that the source has purged",
    "dropped_in_pipeline": "The pipeline dropped rows",
    "date_shift": "The days are cut at different hours",
    "missing_load": "Nothing was loaded",
    "duplicate_load": "Rows were loaded more than once",
    "partial_load": "Rows are missing",
    "extra_rows": "The target has rows that the source has not",
    "keys_differ": "The counts agree, but the keys do not",
    "values_differ": "The rows are there, but their values differ",
    "sum_differs": "A control total differs",
    "missing_column": "The target lacks a column",
    "empty_day": "No rows on either side",
    "both_shrank": "Both sides lost rows",
    "unusual_volume": "The volume is unusual",
    "unproved": "Rows are never seen to arrive",
    "only_in_source": "The table is only in the source",
    "only_in_target": "The table is only in the target",
    "error": "Could not be counted",
    "unreachable": "Cannot be reached",
    "moved": "The connection is at another place",
    "pending": "The day is not over",
    "ok": "The sides agree",
}
SCOPES = {"total": "whole table", "undated": "rows without a date", "history": "history"}


def _as_text(value: object) -> object:
    """Prepares each value that a template prints: None is left out, control characters are escaped.

    Line breaks stay.
    """
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(printable, value.expandtabs().split("\n")))
    return "" if value is None else value


@jinja2.pass_context
def _moment(context: jinja2.runtime.Context, at: datetime) -> str:
    local = at.astimezone(context["config"].calendar.zone)
    return f"{_day(context, local)}, {local:%H:%M %Z}"


@jinja2.pass_context
def _relative(context: jinja2.runtime.Context, at: datetime) -> str:
    distance: timedelta = at - context["now"]
    return f"in {spoken(distance)}" if distance > timedelta(0) else f"{spoken(-distance)} ago"


@jinja2.pass_context
def _day(context: jinja2.runtime.Context, day: date) -> str:
    return day_words(day, context["now"])


@jinja2.pass_context
def _here(context: jinja2.runtime.Context, **changes: object) -> str:
    """Links to the page that is shown, with some of its parameters changed."""
    return link(context["path"], **(context["query"] | changes))


# These two are cached, since a page has up to 1,500 marks of only a few kinds.
@cache
def _icon(state: str) -> Markup:
    return Markup('<svg class="mark {0}" aria-hidden="true"><use href="#{0}"/></svg>').format(state)


@lru_cache(maxsize=1024)
def _mark_words(mark: Mark) -> Markup:
    words = ["not counted" if mark.state == UNVERIFIED else mark.state]
    if mark.depth:
        words.append(_compared(mark.depth))
    if mark.under_way:
        words.append(f"{counted(mark.under_way.rows, 'row')} under way")
    return escape(", ".join(words))


def _compared(measured: MeasuredDepth) -> str:
    words = f"{measured.depth} compared"
    return f"{words} ({measured.caveat})" if measured.caveat else words


environment = jinja2.Environment(
    loader=jinja2.PackageLoader("rowcall.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    extensions=["jinja2.ext.do"],
)
environment.globals.update(
    style=Markup(STYLE),
    link=link,
    here=_here,
    one_day=DAY,
    labels_in=labels_in,
    written=written,
    spans=lambda texts: spans(map(Slot.parse, texts)),
    slot_of=Slot.parse,
    cause_of=cause_of,
    causes=CAUSES,
    scopes=SCOPES,
    meanings=MEANINGS,
    rows_words=rows_words,
)
environment.filters.update(
    number=lambda value: "" if value is None else f"{value:,}",
    amount=lambda value: f"{value:,f}",
    less=lambda value, other: f"{EXACT.subtract(value, other):+,f}" if value != other else "0",
    signed=lambda value: "" if value is None else signed(value),
    seconds=lambda value: "" if value is None else spoken(timedelta(seconds=value)),
    counted=counted,
    icon=_icon,
    words=_mark_words,
    compared=_compared,
    depth=depth_text,
    spoken=spoken,
    moment=_moment,
    relative=_relative,
    day=_day,
    segment=segment_label,
    in_short=lambda columns: some(column_labels(columns)),
)


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    service = request.app.state.background.service
    html = environment.get_template(template).render(
        config=service.config,
        now=service.clock(),
        reload_problem=service.reload_problem,
        has_login=bool(request.app.state.token),
        root=way_to_root(request),
        path=request.scope["path"].strip("/") or "./",
        query=dict(request.query_params),
        may_refresh=request.method == "GET",
        **values,
    )
    return HTMLResponse(html, status, HEADERS)


def way_to_root(request: Request) -> str:
    """Gives the start of a relative link. Pages lie at the root, but a refusal can be anywhere."""
    path: bytes = request.scope["raw_path"]
    return "../" * (path.count(b"/") - 1)


def redirect(page: str) -> Response:
    return RedirectResponse(f"./{page}", 303)
