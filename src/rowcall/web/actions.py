"""Does what a preview or a day's page has shown, once its form is sent."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rowcall.actions.accept import Asked, accept, unaccept
from rowcall.actions.mute import UNMUTED, mute, repeats, unmute
from rowcall.actions.request import Request as RunRequest
from rowcall.actions.request import refuse_bad_days
from rowcall.actions.signature import Signature
from rowcall.audit import results, runs
from rowcall.config.settings import Check
from rowcall.core.decisions import Decision, DecisionKind
from rowcall.errors import OutdatedError, UsageError
from rowcall.export import link
from rowcall.selection import Selection
from rowcall.service.scheduler import Service
from rowcall.views.watched import Watched, the_check
from rowcall.web.context import TheBackground, TheService
from rowcall.web.forms import Fields, Sent
from rowcall.web.previews import checks_of, mutes_of, show_preview
from rowcall.web.rendering import redirect, render
from rowcall.web.shown import refuse_other_checks, take_backs, unless_taken_back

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
        config, audit, shown = service.config, service.audit, form.shown
        if action is accept and shown is not None:
            with audit.read() as tx:
                taken_back = take_backs(tx, the_check(tx, config, form.check), slots)
            shown = unless_taken_back(shown, taken_back)
        asked = Asked(form.check, None, form.cause or None, slots, shown)
        action(config, audit, asked, Signature(form.who, form.note, service.clock()))

    return _done(request, service, form, act)


@router.post("/mute")
def start_mute(request: Request, service: TheService, form: Sent) -> Response:
    def act() -> None:
        chosen, mutes = _checks_and_mutes(service, form)
        signature = Signature(form.who, form.note, service.clock())
        names = [one.check.name for one in chosen]
        until = service.when(Selection.of(*names)).end_of_mute(form.until)
        own = replace(signature.on(DecisionKind.MUTE), until=until)
        try:
            refuse_other_checks(form.shown, chosen, mutes)
        except OutdatedError:
            # A form that is sent twice is outdated by its own mute, so it never gets to `mute`.
            if any(repeats(own, one) for one in mutes.values()):
                return
            raise
        # Muting a whole connection must not shorten a mute that one of its checks has already.
        longer = [name for name, one in mutes.items() if one.until and one.until > until]
        if names := [name for name in names if form.check or name not in longer]:
            mute(service.config, service.audit, Selection.of(*names), until, signature)

    return _done(request, service, form, act)


@router.post("/unmute")
def end_mute(request: Request, service: TheService, form: Sent) -> Response:
    def act() -> None:
        chosen, mutes = _checks_and_mutes(service, form)
        if mutes:
            refuse_other_checks(form.shown, chosen, mutes)
            signature = Signature(form.who, form.note or UNMUTED, service.clock())
            unmute(service.config, service.audit, Selection.of(*mutes), signature)

    return _done(request, service, form, act)


def _checks_and_mutes(service: Service, form: Fields) -> tuple[list[Watched], dict[str, Decision]]:
    with service.audit.read() as tx:
        chosen = checks_of(tx, service, form)
        return chosen, mutes_of(tx, service, chosen)


@router.post("/rerun")
def rerun(request: Request, background: TheBackground, form: Sent) -> Response:
    service = background.service
    with service.audit.read() as tx:
        found = checks_of(tx, service, form)
    try:
        refuse_other_checks(form.shown, found, {})
    except OutdatedError as refusal:
        return show_preview(request, service, form, refusal)
    chosen = [one.check for one in found]
    # A pattern that has yet to list its tables stands for whatever it finds.
    globs = [one.name_for("*") for one in chosen if not isinstance(one, Check)]
    names = Selection.of(*(one.name for one in chosen if isinstance(one, Check))).names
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
    with background.service.audit.read() as tx:
        run = runs.get(tx, run_id)
        has_results = bool(results.verdicts_of_run(tx, run_id))
    if run.finished_at and has_results and not run.error:
        return redirect(form.back)
    progress = background.progress_of_run.get(run_id)
    return render(request, "run.html", run=run, progress=progress, back=form.back)
