"""Does what a preview or a day's page has shown, once its form is sent."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rowcall.actions.accept import accept, unaccept
from rowcall.actions.mute import UNMUTED, mute, unmute
from rowcall.actions.request import Request as RunRequest
from rowcall.actions.request import refuse_bad_days
from rowcall.actions.signature import Signature
from rowcall.actions.to_decide import Asked
from rowcall.audit import results
from rowcall.config.settings import Check
from rowcall.errors import OutdatedError, UsageError
from rowcall.export import link
from rowcall.selection import Selection
from rowcall.service.scheduler import Service
from rowcall.web.context import TheBackground, TheService
from rowcall.web.forms import Fields, Sent
from rowcall.web.previews import checks_of, fingerprint_of_checks, show_preview
from rowcall.web.rendering import redirect, render

router = APIRouter()


def _done(request: Request, service: Service, form: Fields, act: Callable[[], object]) -> Response:
    """Acts and returns to the form's page. After a refusal it shows the preview again."""
    try:
        act()
    except UsageError as refusal:
        return show_preview(request, service, form, refusal)
    return redirect(form.back)


@router.post("/accept")
@router.post("/unaccept")
def decide(request: Request, service: TheService, form: Sent) -> Response:
    if not (slots := form.slots(service.when())):
        raise UsageError("Name the days")
    action = accept if request.scope["path"] == "/accept" else unaccept

    def act() -> None:
        asked = Asked(form.check, None, form.cause or None, slots, form.shown)
        signature = Signature(form.who, form.note, service.clock())
        action(service.config, service.audit, asked, signature)

    return _done(request, service, form, act)


@router.post("/mute")
def start_mute(request: Request, service: TheService, form: Sent) -> Response:
    def act() -> None:
        selection = _selection(service, form)
        mute(
            service.config,
            service.audit,
            selection,
            service.when(selection).end_of_mute(form.until),
            Signature(form.who, form.note, service.clock()),
            shown=form.shown,
            # Muting a whole connection must not shorten a mute that one of its checks has already.
            keep_longer=not form.check,
        )

    return _done(request, service, form, act)


@router.post("/unmute")
def end_mute(request: Request, service: TheService, form: Sent) -> Response:
    def act() -> None:
        signature = Signature(form.who, form.note or UNMUTED, service.clock())
        selection = _selection(service, form)
        unmute(service.config, service.audit, selection, signature, shown=form.shown)

    return _done(request, service, form, act)


def _selection(service: Service, form: Fields) -> Selection:
    with service.audit.read() as tx:
        chosen = checks_of(tx, service, form)
    return Selection.of(*(check.check.name for check in chosen))


@router.post("/rerun")
def rerun(request: Request, background: TheBackground, form: Sent) -> Response:
    service = background.service
    with service.audit.read() as tx:
        found = checks_of(tx, service, form)
    if form.shown not in (None, fingerprint_of_checks(found)):
        refusal = OutdatedError("These checks are not as shown, so nothing was done")
        return show_preview(request, service, form, refusal)
    chosen = [watched.check for watched in found]
    # A pattern that has yet to list its tables stands for whatever it finds.
    globs = [check.name_for("*") for check in chosen if not isinstance(check, Check)]
    names = Selection.of(*(check.name for check in chosen if isinstance(check, Check))).names
    selection = Selection([*names, *globs])
    days = sorted(slot.day for slot in form.slots(service.when()) if slot.day)
    if len(days) > 1:
        refuse_bad_days(service.config, RunRequest(start=days[-1]), service.clock())
        asked = RunRequest(selection=selection, recount={form.check: days})
    else:
        day = next(iter(days), None)
        asked = RunRequest(selection=selection, start=day, end=day)
    about = form.model_dump(include={"check", "connection", "day", "cause"})
    return redirect(link("run", id=background.start_run_once(asked), **about))


@router.get("/run")
def run_page(
    request: Request,
    background: TheBackground,
    run_id: Annotated[int, Query(alias="id", ge=1, lt=2**53)],
    form: Sent,
) -> Response:
    run = background.run(run_id)
    with background.service.audit.read() as tx:
        has_results = bool(results.verdicts_of_run(tx, run_id))
    if run.finished_at and has_results and not run.error:
        return redirect(form.back)
    progress = background.progress_of_run.get(run_id)
    return render(request, "run.html", run=run, progress=progress, back=form.back)
