"""The pages that only read."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rowcall.audit import day_states, incidents, results, runs, trends
from rowcall.audit.store import Transaction
from rowcall.core.days import DAY, days_between
from rowcall.core.results import TOTAL, Result, Slot
from rowcall.errors import NotFoundError
from rowcall.export import csv_lines
from rowcall.selection import Selection
from rowcall.service.scheduler import Service
from rowcall.views import loads
from rowcall.views.columns import differing_columns
from rowcall.views.depths import weakest
from rowcall.views.history import FIELDS, as_it_reads, as_record, columns_by_day, history
from rowcall.views.incidents import shown
from rowcall.views.report import report
from rowcall.views.status import status
from rowcall.views.watched import Watched, watched
from rowcall.web import charts
from rowcall.web.context import TheService
from rowcall.web.overview import STATES, UNVERIFIED, dateless_states, overview
from rowcall.web.paging import SIZE, Page, PageNumber, skipped
from rowcall.web.rendering import HEADERS, render

router = APIRouter()
Days = Annotated[int, Query(ge=7, le=366)]
MOST_ROWS = 200


@router.get("/")
def overview_page(
    request: Request, service: TheService, q: str = "", show: str = "", page: PageNumber = 1
) -> Response:
    with service.audit.read() as tx:
        found = overview(tx, service, q, show, page)
    return render(request, "overview.html", overview=found, q=q, show=show, states=STATES)


def _named(tx: Transaction, service: Service, name: str) -> Watched:
    for one in watched(tx, service.config, Selection([name])):
        if one.check.name == name:
            return one
    raise NotFoundError(f"There is no check named {name}")


def _period(service: Service, one: Watched, days: int) -> tuple[date, date]:
    last = one.check.rules.calendar.last_closed(service.clock())
    return last - (days - 1) * DAY, last


@router.get("/check")
def check_page(request: Request, service: TheService, name: str, days: Days = 30) -> Response:
    with service.audit.read() as tx:
        one = _named(tx, service, name)
        check_id, (first, last) = one.known.id, _period(service, one, days)
        (check_status,) = status(tx, [one], now := service.clock())
        stored = day_states.between(tx, [check_id], first, last)[check_id]
        totals = trends.by_day(tx, check_id, first, last)
        segments = trends.by_segment(tx, check_id, first, last, SIZE)
        columns = columns_by_day(tx, one, first, last)
        record = report(tx, [one], first, last, now)
        whole = results.attempts_at(tx, check_id, TOTAL, SIZE) if TOTAL in one.dateless else []
        logged = loads.of_check(tx, service.config, one, first, last + DAY)
    read = {
        day: one.verify(Slot.of(day), stored.get(Slot.of(day)), now)
        for day in days_between(first, last)
    }
    states = {day: own.verdict or UNVERIFIED for day, own in read.items()}
    return render(
        request,
        "check.html",
        check=one.check,
        status=check_status,
        dateless=dateless_states(one, now),
        lacks_columns=one.lacks_columns_beside_days,
        depth=weakest([check_status.depth, *(own.depth for own in read.values())]),
        read=read,
        columns=columns,
        days=days,
        record=next(iter(record), None),
        counts=charts.counts_chart(states, totals) if stored else None,
        differences=charts.difference_chart(states, totals, one.check.rules.tolerance),
        segments=segments,
        attempts=whole[::-1],
        loads=logged[::-1][:SIZE],
    )


@router.get("/check.csv")
def check_csv(service: TheService, name: str, days: Days = 30) -> Response:
    with service.audit.read() as tx:
        first, last = _period(service, _named(tx, service, name), days)
    found = history(service.config, service.audit, Selection([name]), first, last)
    text = "".join(
        csv_lines(FIELDS, (as_record(result) for result in found if result.table == name))
    )
    download = {"Content-Disposition": 'attachment; filename="rowcall.csv"'}
    # With a BOM, Excel reads it as UTF-8.
    return Response(text.encode("utf-8-sig"), 200, HEADERS | download, "text/csv")


@router.get("/day")
def day_page(request: Request, service: TheService, check: str, day: str) -> Response:
    slot = service.when().slot(day)
    with service.audit.read() as tx:
        one = _named(tx, service, check)
        stored = results.current(tx, [one.known.id], slot.day or date.max, slot.day or date.max)
        attempts = results.attempts_at(tx, one.known.id, slot, MOST_ROWS)[::-1]
        queries = _latest_queries(tx, attempts)
        logged = loads.of_check(tx, service.config, one, slot.day, slot.day) if slot.day else []
    own = (as_it_reads(result, one) for result in stored if result.slot == slot)
    current = sorted(own, key=lambda result: result.verdict.rank)
    # Beside days, `total` ends with the last missing column, and leaves no result that says so.
    has_columns_again = not (current or one.is_counted_whole) and any(
        r.missing_columns for r in attempts
    )
    return render(
        request,
        "day.html",
        check=one.check,
        slot=slot,
        one_day=DAY,
        today=one.check.rules.calendar.day_of(service.clock()),
        current=current,
        columns=differing_columns(current),
        has_columns_again=has_columns_again,
        is_of_columns=has_columns_again or (slot == TOTAL and one.lacks_columns_beside_days),
        most_rows=MOST_ROWS,
        attempts=attempts,
        queries=queries,
        loads=logged[:SIZE],
    )


def _latest_queries(tx: Transaction, attempts: list[Result]) -> list[runs.Queries]:
    """Finds the SQL of the latest count. An acceptance or an error sends none, so it looks back."""
    recent = list({result.run_id: result.table for result in attempts if result.run_id}.items())
    return next(filter(None, (runs.queries_of(tx, *run) for run in recent[:5])), [])


@router.get("/incidents")
def incidents_page(
    request: Request, service: TheService, past: bool = False, page: PageNumber = 1
) -> Response:
    with service.audit.read() as tx:
        found = incidents.latest(
            tx, None, is_open=not past, rows=range(skipped(page), skipped(page + 1) + 1)
        )
        open_now = incidents.count_open(tx)
        listed = Page.starting(shown(tx, service.config, found), page)
    return render(request, "incidents.html", incidents=listed, past=past, open_now=open_now)


@router.get("/report")
def report_page(
    request: Request, service: TheService, days: Days = 30, page: PageNumber = 1
) -> Response:
    now = service.clock()
    _, today = service.when().recent()
    with service.audit.read() as tx:
        reports = report(tx, watched(tx, service.config), today - days * DAY, today, now)
    reports.sort(key=lambda one: (-one.open, one.right_first_time - one.days))
    return render(request, "report.html", reports=reports, shown=Page.of(reports, page), days=days)
