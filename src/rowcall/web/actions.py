"""The buttons of a day's page, and the pages that follow their work."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from rowcall.actions.accept import Asked, accept
from rowcall.actions.request import Request as RunRequest
from rowcall.actions.signature import Signature
from rowcall.audit import results, runs
from rowcall.export import link
from rowcall.selection import Selection
from rowcall.web.context import TheBackground, TheService
from rowcall.web.rendering import redirect, render

router = APIRouter()
Text = Annotated[str, Form()]
Number = Annotated[int, Query(alias="id", ge=1, lt=2**53)]


@router.post("/rerun")
def rerun(background: TheBackground, check: Text, day: Text) -> Response:
    slot = background.service.when().slot(day)
    run_id = background.start_run(
        RunRequest(selection=Selection([check]), start=slot.day, end=slot.day)
    )
    return redirect(link("run", id=run_id, check=check, day=slot))


@router.get("/run")
def run_page(
    request: Request, background: TheBackground, run_id: Number, check: str, day: str
) -> Response:
    with background.service.audit.read() as tx:
        run = runs.get(tx, run_id)
        has_results = bool(results.verdicts_of_run(tx, run_id))
    if run.finished_at and has_results and not run.error:
        return redirect(link("day", check=check, day=background.service.when().slot(day)))
    progress = background.progress_of_run.get(run_id)
    return render(request, "run.html", run=run, progress=progress, check=check, day=day)


@router.post("/explain")
def explain(background: TheBackground, check: Text, day: Text) -> Response:
    job = background.start_explaining(check, background.service.when().slot(day))
    return redirect(link("explanation", id=job.id))


@router.get("/explanation")
def explanation_page(request: Request, background: TheBackground, number: Number) -> Response:
    job, show_values = background.explaining(number), background.service.config.show_values
    return render(request, "explanation.html", job=job, show_values=show_values)


@router.post("/accept")
def accept_day(
    service: TheService, check: Text, day: Text, note: Text = "", by: Text = ""
) -> Response:
    slot = service.when().slot(day)
    days = (slot.day, slot.day) if slot.day else None
    who = by.strip() or "the dashboard"
    accept(service.config, service.audit, Asked(check, days), Signature(who, note, service.clock()))
    return redirect(link("day", check=check, day=slot))
