"""The JSON API. It calls what the commands call, and no request can carry SQL or a connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Response

from rowcall.actions import log
from rowcall.actions.decide import accept
from rowcall.actions.request import Request
from rowcall.arguments import as_day, asked_range, parse_day, parse_slot, recent_range
from rowcall.audit import incidents, results, runs
from rowcall.core.loads import Load
from rowcall.core.results import Result
from rowcall.service.background import Background, Explaining
from rowcall.views import loads
from rowcall.views.history import as_record, history
from rowcall.views.incidents import shown
from rowcall.views.report import report
from rowcall.views.status import status
from rowcall.views.watched import departed, watched
from rowcall.web import documents as doc
from rowcall.web.context import TheBackground, TheService

PROBLEMS = {
    400: "The body cannot be read.",
    401: "The token is missing or wrong.",
    403: "A foreign Host or Origin.",
    404: "No such check, run or explanation.",
    413: "The body is too large.",
    422: "A value is wrong; detail says which.",
    429: "Too much work is waiting.",
    503: "The audit database cannot be used.",
}
router = APIRouter(
    prefix="/api",
    responses={code: {"model": doc.Problem, "description": why} for code, why in PROBLEMS.items()},
)
Tables = Annotated[
    list[str],
    Query(alias="table", default_factory=list, max_length=1000, description="Name or glob."),
]
Number = Annotated[int, Path(ge=1, lt=2**53)]


@dataclass(frozen=True)
class _Window:
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0

    @property
    def rows(self) -> range:
        """One more than is shown, to tell whether there is a next page."""
        return range(self.offset, self.offset + self.limit + 1)

    def page(self, name: str, rows: Sequence[object]) -> dict[str, Any]:
        more = len(rows) > self.limit
        return {name: rows[: self.limit], "next_offset": self.offset + self.limit if more else None}

    def cut(self, name: str, everything: Sequence[object]) -> dict[str, Any]:
        return self.page(name, everything[self.offset :])

    def of_results(self, rows: Sequence[Result]) -> dict[str, Any]:
        return self.page("results", [as_record(result) for result in rows])


def _period(
    service: TheService,
    start: Annotated[doc.Day | None, Query(alias="from")] = None,
    end: Annotated[doc.Day | None, Query(alias="to")] = None,
) -> tuple[date, date]:
    return recent_range(service.config, start, end, service.clock())


Window = Annotated[_Window, Depends(_Window)]
Period = Annotated[tuple[date, date], Depends(_period)]


@router.get("/results", response_model=doc.Results)
def list_results(
    service: TheService, tables: Tables, period: Period, window: Window, attempts: bool = False
) -> object:
    """As `rowcall history`: oldest first; without from and to, of the last 30 days."""
    config, audit = service.config, service.audit
    return window.of_results(
        history(config, audit, tables, *period, attempts=attempts, rows=window.rows)
    )


@router.get("/status", response_model=doc.Statuses)
def list_statuses(service: TheService, tables: Tables, window: Window) -> object:
    """As `rowcall status`."""
    with service.audit.read() as tx:
        chosen = watched(tx, service.config, tables)
        statuses = window.cut("checks", status(tx, service.config, chosen, service.clock()))
        return statuses | {"no_longer_in_file": departed(tx, service.config, chosen)}


@router.get("/report", response_model=doc.Reports)
def list_reports(service: TheService, tables: Tables, period: Period, window: Window) -> object:
    """As `rowcall report`."""
    with service.audit.read() as tx:
        chosen = watched(tx, service.config, tables)
        return window.cut("checks", report(tx, chosen, *period, service.clock()))


@router.get("/incidents", response_model=doc.Incidents)
def list_incidents(service: TheService, window: Window, past: bool = False) -> object:
    """Those that are open, or those that have ended; the latest first."""
    with service.audit.read() as tx:
        found = incidents.latest(tx, is_open=not past, most=window.limit + 1, skip=window.offset)
        return window.page("incidents", shown(tx, service.config, found))


@router.post("/runs", status_code=202, response_model=doc.Run)
def start_run(
    background: TheBackground, response: Response, asked: doc.RunAsked | None = None
) -> object:
    """As `rowcall run`, in the background."""
    asked = asked or doc.RunAsked.model_validate({})
    first, last = asked_range(asked.date, asked.start, asked.end)
    run_id = background.start_run(Request(tables=asked.tables, start=first, end=last))
    run = _run(background, run_id, _Window())
    response.headers["Location"] = run["url"]
    return run


@router.get("/runs/{run_id}", response_model=doc.Run)
def get_run(background: TheBackground, run_id: Number, window: Window) -> object:
    """With the results that it has stored so far."""
    return _run(background, run_id, window)


def _run(background: Background, run_id: int, window: _Window) -> dict[str, Any]:
    with background.service.audit.read() as tx:
        run, stored = runs.get(tx, run_id), results.of_run(tx, run_id, window.rows)
    progress = background.progress_of_run.get(run_id)
    return window.of_results(stored) | {
        "run_id": run_id,
        "url": f"/api/runs/{run_id}",
        "status": run.outcome,
        "finished": run.finished_at is not None,
        "exit_code": run.exit_code,
        "trigger": run.trigger,
        "error": run.error,
        "checks_done": progress.done if progress else None,
        "checks_in_all": progress.total if progress else None,
    }


@router.post("/explanations", status_code=202, response_model=doc.Explaining)
def start_explaining(background: TheBackground, asked: doc.ExplanationAsked) -> object:
    """As `rowcall explain`, in the background."""
    slot = parse_slot(str(asked.date) if asked.date else None)
    return _explaining(background, background.start_explaining(asked.table, slot))


@router.get("/explanations/{number}", response_model=doc.Explaining)
def get_explanation(background: TheBackground, number: Number) -> object:
    return _explaining(background, background.explaining(number))


def _explaining(background: Background, job: Explaining) -> dict[str, Any]:
    show_values = background.service.config.show_values
    return {
        "url": f"/api/explanations/{job.id}",
        "finished": job.finished,
        "error": job.error,
        "explanation": job.explanation.as_record(show_values=show_values)
        if job.explanation
        else None,
    }


@router.post("/acceptances", response_model=doc.Results)
def add_acceptance(service: TheService, asked: doc.AcceptanceAsked) -> object:
    """As `rowcall accept`. Gives the results that were accepted."""
    day, config, audit = as_day(asked.date), service.config, service.audit
    days = (day, day) if day else None
    accepted = accept(config, audit, asked.table, days, asked.note, asked.by, service.clock())
    return {"results": [as_record(result) for result in accepted], "next_offset": None}


@router.get("/loads", response_model=doc.Loads)
def list_loads(service: TheService, tables: Tables, period: Period, window: Window) -> object:
    """As `rowcall loads`."""
    return window.cut("loads", loads.logged(service.config, service.audit, tables, *period))


@router.post("/loads", status_code=201)
def add_load(service: TheService, asked: doc.LoadAsked) -> doc.Logged:
    """As `rowcall log`."""
    given = asked.model_dump(exclude={"date"})
    load = log.checked(
        Load(**given, business_date=parse_day(asked.date), logged_at=service.clock())
    )
    log.store(service.config, load)
    return loads.LoggedLoad.of(load, service.config)
