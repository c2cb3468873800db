"""The JSON API. It calls what the commands call, and no request can carry SQL or a connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Response

from rowcall.actions import log
from rowcall.actions.accept import accept, as_it_stands, unaccept
from rowcall.actions.mute import mute, unmute
from rowcall.actions.request import Request
from rowcall.actions.signature import Signature
from rowcall.actions.to_decide import Asked
from rowcall.audit import incidents, results
from rowcall.core.model.decisions import DecisionKind
from rowcall.core.model.loads import Load
from rowcall.core.model.results import Result
from rowcall.selection import Selection
from rowcall.service.background import Background, Explaining
from rowcall.service.scheduler import Service
from rowcall.views import loads
from rowcall.views.history import as_record, history
from rowcall.views.incidents import concerned, shown
from rowcall.views.period import period_of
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
    409: "What a dry run has shown has changed since.",
    413: "The body is too large.",
    422: "A value is wrong; detail says which.",
    429: "Too much work is waiting.",
    503: "The audit database cannot be used.",
}
router = APIRouter(
    prefix="/api",
    responses={code: {"model": doc.Problem, "description": why} for code, why in PROBLEMS.items()},
)
Number = Annotated[int, Path(ge=1, lt=2**53)]


@dataclass(frozen=True)
class _Window:
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0

    @property
    def rows(self) -> range:
        """The rows to fetch: one more than is shown, to tell whether there is a next page."""
        return range(self.offset, self.offset + self.limit + 1)

    def page(self, name: str, rows: Sequence[object]) -> dict[str, Any]:
        """Makes a page of rows that were fetched by `rows`, and so start at the offset."""
        more = len(rows) > self.limit
        return {name: rows[: self.limit], "next_offset": self.offset + self.limit if more else None}

    def cut(self, name: str, everything: Sequence[object]) -> dict[str, Any]:
        """Makes a page out of a whole list."""
        return self.page(name, everything[self.offset :])

    def of_results(self, rows: Sequence[Result]) -> dict[str, Any]:
        return self.page("results", [as_record(result) for result in rows])


def _repeatable(name: str) -> Any:
    return Query(alias=name, default_factory=list, max_length=1000, description="Name or glob.")


def _selection(
    tables: Annotated[list[str], _repeatable("table")],
    owners: Annotated[list[str], _repeatable("owner")],
    tags: Annotated[list[str], _repeatable("tag")],
) -> Selection:
    return Selection(tables, owners, tags)


Tables = Annotated[Selection, Depends(_selection)]
From = Annotated[doc.Day | None, Query(alias="from")]
To = Annotated[doc.Day | None, Query(alias="to")]
Window = Annotated[_Window, Depends(_Window)]


@router.get("/results", response_model=doc.Results)
def list_results(
    service: TheService,
    tables: Tables,
    window: Window,
    start: From = None,
    end: To = None,
    attempts: bool = False,
) -> object:
    """As `rowcall history`: oldest first; without from and to, of the last 30 days."""
    when = service.when(tables)
    found = history(
        service.config,
        service.audit,
        tables,
        *when.recent(start, end),
        when.now,
        attempts=attempts,
        rows=window.rows,
        is_a_range=bool(start or end),
    )
    return window.of_results(found)


@router.get("/status", response_model=doc.Statuses)
def list_statuses(service: TheService, tables: Tables, window: Window) -> object:
    """As `rowcall status`."""
    with service.audit.read() as tx:
        chosen = watched(tx, service.config, tables)
        statuses = window.cut("checks", status(tx, chosen, service.clock()))
        return statuses | {"no_longer_in_file": departed(tx, service.config, chosen)}


@router.get("/report", response_model=doc.Reports)
def list_reports(
    service: TheService, tables: Tables, window: Window, start: From = None, end: To = None
) -> object:
    """As `rowcall report`."""
    period = period_of(service.when(tables), start, end)
    with service.audit.read() as tx:
        chosen = watched(tx, service.config, tables)
        reports = window.cut("checks", report(tx, chosen, *period, service.clock()))
        return reports | {"from": period[0], "to": period[1]}


@router.get("/incidents", response_model=doc.Incidents)
def list_incidents(
    service: TheService, tables: Tables, window: Window, past: bool = False
) -> object:
    """Those that are open, or those that have ended; the latest first."""
    with service.audit.read() as tx:
        found = incidents.latest(
            tx, concerned(tx, service.config, tables), is_open=not past, rows=window.rows
        )
        return window.page("incidents", shown(tx, service.config, found))


@router.post("/runs", status_code=202, response_model=doc.Run)
def start_run(
    background: TheBackground, response: Response, asked: doc.RunAsked | None = None
) -> object:
    """As `rowcall run`, in the background."""
    asked = asked or doc.RunAsked.model_validate({})
    first, last = background.service.when(asked.selection).asked(asked.date, asked.start, asked.end)
    run_id = background.start_run(Request(selection=asked.selection, start=first, end=last))
    run = _run(background, run_id, _Window())
    response.headers["Location"] = run["url"]
    return run


@router.get("/runs/{run_id}", response_model=doc.Run)
def get_run(background: TheBackground, run_id: Number, window: Window) -> object:
    """With the results that it has stored so far."""
    return _run(background, run_id, window)


def _run(background: Background, run_id: int, window: _Window) -> dict[str, Any]:
    run = background.run(run_id)
    with background.service.audit.read() as tx:
        stored = results.of_run(tx, run_id, window.rows)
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
    slot = background.service.when(Selection([asked.table])).slot(asked.date)
    return _explaining(background, background.start_explaining(asked.table, slot))


@router.get("/explanations/{job_id}", response_model=doc.Explaining)
def get_explanation(background: TheBackground, job_id: str) -> object:
    return _explaining(background, background.explaining(job_id))


def _explaining(background: Background, job: Explaining) -> dict[str, Any]:
    show_values = background.service.config.show_values
    explanation = job.explanation.as_record(show_values=show_values) if job.explanation else None
    return {
        "url": f"/api/explanations/{job.id}",
        "finished": job.finished,
        "error": job.error,
        "explanation": explanation,
    }


@router.post("/acceptances", response_model=doc.Decided)
def add_acceptance(service: TheService, asked: doc.AcceptanceAsked) -> object:
    """As `rowcall accept`. Gives the results that were accepted."""
    return _decided(DecisionKind.ACCEPT, service, asked)


@router.post("/unacceptances", response_model=doc.Decided)
def take_acceptance_back(service: TheService, asked: doc.AcceptanceAsked) -> object:
    """As `rowcall unaccept`. Gives the results that are no longer accepted."""
    return _decided(DecisionKind.UNACCEPT, service, asked)


def _decided(kind: DecisionKind, service: Service, asked: doc.AcceptanceAsked) -> object:
    days = service.when(Selection([asked.table])).closed(asked.date, asked.start, asked.end)
    about = Asked(asked.table, days, asked.cause, shown=asked.shown)
    if asked.dry_run:
        about = as_it_stands(service.config, service.audit, about, kind)
    decide = accept if kind is DecisionKind.ACCEPT else unaccept
    signature = _signature(service, asked)
    changed = decide(service.config, service.audit, about, signature, dry_run=asked.dry_run)
    return {
        "results": [as_record(result) for result in changed],
        "next_offset": None,
        "shown": about.shown if asked.dry_run else None,
    }


def _signature(service: Service, asked: doc.AcceptanceAsked | doc.UnmuteAsked) -> Signature:
    return Signature(asked.by, asked.note, service.clock())


@router.post("/mutes")
def add_mute(service: TheService, asked: doc.MuteAsked) -> doc.Muted:
    """As `rowcall mute`."""
    until = service.when(asked.selection).end_of_mute(asked.until)
    names = mute(service.config, service.audit, asked.selection, until, _signature(service, asked))
    return doc.Muted(tables=names, until=until)


@router.post("/unmutes")
def end_mute(service: TheService, asked: doc.UnmuteAsked) -> doc.Muted:
    """As `rowcall unmute`."""
    signature = _signature(service, asked)
    names = unmute(service.config, service.audit, asked.selection, signature)
    return doc.Muted(tables=names, until=signature.at)


@router.get("/loads", response_model=doc.Loads)
def list_loads(
    service: TheService, tables: Tables, window: Window, start: From = None, end: To = None
) -> object:
    """As `rowcall loads`."""
    period = service.when(tables).recent(start, end)
    return window.cut("loads", loads.logged(service.config, service.audit, tables, *period))


@router.post("/loads", status_code=201)
def add_load(service: TheService, asked: doc.LoadAsked) -> doc.Logged:
    """As `rowcall log`."""
    given = asked.model_dump(exclude={"date"})
    day = service.when(Selection([asked.table])).day(asked.date)
    load = log.checked(Load(**given, business_date=day, logged_at=service.clock()))
    log.store(service.config, load)
    return loads.LoggedLoad.of(load, service.config)
