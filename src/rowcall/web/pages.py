"""The pages that only read. What they say of a day or a check comes from the views."""

from collections import Counter
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rowcall.actions.to_decide import Asked, ToDecide
from rowcall.audit import decisions, incidents, results, trends
from rowcall.audit.incidents import Concerned
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config
from rowcall.core.days import DAY
from rowcall.core.model.decisions import DecisionKind
from rowcall.core.model.measured_depth import measured_depth, weakest
from rowcall.core.model.results import TOTAL, Depth, Result, Slot
from rowcall.selection import EVERY_CHECK
from rowcall.views import loads
from rowcall.views.chain import branches
from rowcall.views.day import day_view, latest_queries
from rowcall.views.groups import accepted_groups, open_groups
from rowcall.views.incidents import ShownIncident, concerned, shown
from rowcall.views.marks import STATES, dateless_marks, rated
from rowcall.views.overview import count_states, lines, overview
from rowcall.views.period import open_outside, period_of
from rowcall.views.report import report
from rowcall.views.trend import columns_left_out, to_look_at, trend
from rowcall.views.watched import Watched, the_check, watched
from rowcall.views.whole_day import whole_days
from rowcall.web import charts
from rowcall.web.context import Filter, TheService
from rowcall.web.paging import Page, PageNumber
from rowcall.web.rendering import render

router = APIRouter()
Days = Annotated[int, Query(ge=7, le=366)]


@router.get("/")
def overview_page(
    request: Request,
    service: TheService,
    chosen: Filter,
    q: str = "",
    show: str = "",
    page: PageNumber = 1,
) -> Response:
    with service.audit.read() as tx:
        now = service.clock()
        found = overview(tx, service.config, now)
        matching = found.matching(q, chosen)
        listed = Page.of([check for check in matching if not show or show in check.states], page)
        own = lines(tx, listed.items, found.days, now)
    # Count the checks that a filter or the paging hides, so that the page can mention their
    # failures.
    unseen = count_states(found.checks) - count_states(listed.items)
    states = count_states(matching)
    return render(
        request,
        "overview.html",
        overview=found,
        problem=service.problem(),
        next_run=service.next_run(),
        states={state: states[state] for state in STATES},
        matching=len(matching),
        without_filters=len(found.matching(q, EVERY_CHECK)),
        page=listed,
        lines=own,
        unseen=unseen,
    )


@router.get("/check")
def check_page(
    request: Request,
    service: TheService,
    name: str,
    days: Days = 30,
    odd_page: PageNumber = 1,
    segments_page: PageNumber = 1,
    attempts_page: PageNumber = 1,
    loads_page: PageNumber = 1,
) -> Response:
    with service.audit.read() as tx:
        watched_check = the_check(tx, service.config, name)
        now = service.clock()
        (check,) = rated(tx, [watched_check], now)
        found = trend(tx, watched_check, days, now)
        marks = to_look_at(found, check, now)
        odd = Page.of(list(marks), odd_page)
        period = None if watched_check.is_counted_whole else (found.first, found.last)
        logged = loads.of_check(tx, service.config, watched_check, found.first, found.last + DAY)
        segments = []
        if watched_check.check.sides[0].by:
            segments = trends.by_segment(tx, watched_check.known.id, period)
        attempts = None
        if TOTAL in watched_check.dateless:
            attempts = _attempts(tx, watched_check, TOTAL, attempts_page)
        return render(
            request,
            "check.html",
            check=check,
            branches=branches(tx, service.config, watched_check.check.hop, None, now),
            mute=decisions.mutes(tx, now).get(watched_check.known.name),
            left_out=columns_left_out(tx, found),
            days=days,
            trend=found,
            dateless=dateless_marks(watched_check, now),
            depth=weakest(
                [measured_depth(check.status), *(point.mark.depth for point in found.points)]
            ),
            record=report(tx, [watched_check], found.first, found.last, now)[0],
            counts=charts.counts_chart(found),
            differences=charts.difference_chart(found),
            odd=odd,
            marks=marks,
            odd_days=whole_days(tx, watched_check, odd.items, now),
            segments=Page.of(segments, segments_page),
            attempts=attempts,
            loads=Page.of(logged, loads_page),
        )


@router.get("/day")
def day_page(
    request: Request,
    service: TheService,
    check: str,
    day: str,
    segments_page: PageNumber = 1,
    attempts_page: PageNumber = 1,
    loads_page: PageNumber = 1,
) -> Response:
    slot = service.when().slot(day)
    now = service.clock()
    with service.audit.read() as tx:
        watched_check = the_check(tx, service.config, check)
        # The fingerprint is taken first, so that it is never newer than what the page shows.
        asked = Asked(check, None, slots=[slot])
        fingerprint = ToDecide.read(tx, service.config, asked, DecisionKind.ACCEPT).fingerprint
        found = day_view(tx, service.config, watched_check, slot, now)
        attempts = _attempts(tx, watched_check, slot, attempts_page)
        queries = latest_queries(tx, attempts.items)
        chain = branches(tx, service.config, watched_check.check.hop, slot, now)
        logged = []
        if slot.day:
            logged = loads.of_check(tx, service.config, watched_check, slot.day, slot.day)
    return render(
        request,
        "day.html",
        watched=watched_check,
        slot=slot,
        view=found,
        branches=chain,
        shown=fingerprint,
        can_list_keys=_can_list_keys(
            watched_check, found.lead, show_values=service.config.show_values
        ),
        today=watched_check.check.rules.calendar.day_of(now),
        segments=Page.of(
            [result for result in found.day.by_weight if result.segment], segments_page
        ),
        attempts=attempts,
        queries=queries,
        loads=Page.of(logged, loads_page),
    )


def _attempts(tx: Transaction, watched: Watched, slot: Slot, number: int) -> Page[Result]:
    fetch = partial(results.attempts_at, tx, watched.known.id, slot)
    return Page.read(fetch, number, results.count_at(tx, watched.known.id, slot))


def _can_list_keys(check: Watched, result: Result | None, *, show_values: bool) -> bool:
    """Tells whether the day's page may offer the download of all keys.

    Without a key, whole rows are listed, which needs `show_values`. The audit does not know whether
    Explain could borrow a primary key; if it can, its own page offers the download.
    """
    if result is None:
        return False
    has_counted_keys = result.source_keys is not None or result.target_keys is not None
    has_key = bool(check.check.sides[0].key) or result.depth is Depth.KEYS or has_counted_keys
    return has_key or (show_values and result.depth is Depth.VALUES)


@router.get("/incidents")
def incidents_page(
    request: Request,
    service: TheService,
    chosen: Filter,
    past: bool = False,
    accepted: bool = False,
    of: str = "",
    page: PageNumber = 1,
) -> Response:
    """With `of`, the past incidents of that check or connection are listed one by one."""
    config = service.config
    groups = None
    ended = None
    each = None
    with service.audit.read() as tx:
        if past and of:
            tab = "past"
            each = _past_incidents(tx, config, of, page)
        elif past:
            tab = "past"
            ended = Page.of(incidents.ended_alike(tx, concerned(tx, config, chosen)), page)
        elif accepted:
            tab = "accepted"
            groups = Page.of(accepted_groups(tx, config, chosen), page)
        else:
            tab = "open"
            groups = Page.of(open_groups(tx, config, chosen, service.clock()), page)
        open_now = incidents.count_open(tx)
    return render(
        request, "incidents.html", tab=tab, groups=groups, ended=ended, each=each, open_now=open_now
    )


def _past_incidents(tx: Transaction, config: Config, name: str, number: int) -> Page[ShownIncident]:
    about = Concerned([name], [name])

    def fetch(rows: range) -> list[ShownIncident]:
        return shown(tx, config, incidents.latest(tx, about, is_open=False, rows=rows))

    return Page.read(fetch, number, sum(alike.number for alike in incidents.ended_alike(tx, about)))


@router.get("/report")
def report_page(
    request: Request,
    service: TheService,
    chosen: Filter,
    days: Days = 30,
    start: Annotated[str, Query(alias="from")] = "",
    end: Annotated[str, Query(alias="to")] = "",
    page: PageNumber = 1,
) -> Response:
    when = service.when(chosen)
    first, last = period_of(when, start or None, end or None, days)
    with service.audit.read() as tx:
        checks = watched(tx, service.config, chosen)
        reports = report(tx, checks, first, last, when.now)
        failures = open_outside(tx, checks, first, last)
    outside = Counter({name: len(own) for name, own in failures.items()})
    reports.sort(
        key=lambda figures: (
            -figures.open - outside[figures.table],
            figures.right_first_time - figures.days - figures.dateless,
        )
    )
    return render(
        request,
        "report.html",
        reports=reports,
        outside=outside,
        page=Page.of(reports, page),
        days=None if start or end else days,
        first=first,
        last=last,
    )
