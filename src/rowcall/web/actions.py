"""The dashboard's buttons. Each has a preview under GET, and does what that showed under POST."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from rowcall.actions.accept import Asked, accept, unaccept
from rowcall.actions.mute import UNMUTED, mute, unmute
from rowcall.actions.request import Request as RunRequest
from rowcall.actions.request import refuse_bad_days
from rowcall.actions.signature import Signature
from rowcall.audit import decisions, results, runs
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check
from rowcall.core.accepting import ACCEPTABLE, decidable
from rowcall.core.decisions import Decision, DecisionKind, fingerprint
from rowcall.core.measures import digest
from rowcall.core.results import Verdict
from rowcall.errors import NotFoundError, OutdatedError, UsageError
from rowcall.export import link
from rowcall.selection import Selection
from rowcall.service.scheduler import Service
from rowcall.views.watched import Watched, the_check, watched
from rowcall.views.whole_day import grouped, whole_days
from rowcall.web.context import TheBackground, TheService
from rowcall.web.forms import Fields, Sent
from rowcall.web.rendering import redirect, render
from rowcall.web.shown import of_acceptance, take_backs, unless_taken_back

router = APIRouter()
PREVIEWS = ("/accept", "/unaccept", "/rerun", "/mute", "/unmute")


def preview(request: Request, service: TheService, form: Sent) -> Response:
    return _preview(request, service, form)


for path in PREVIEWS:
    router.get(path)(preview)


def _preview(
    request: Request, service: Service, form: Fields, refusal: UsageError | None = None
) -> Response:
    """After a refusal it shows the form again, with the reason and all that was typed."""
    action, slots = request.scope["path"].strip("/"), form.slots(service.when())
    with service.audit.read() as tx:
        chosen = _checks(tx, service, form)
        days = whole_days(tx, chosen[0], slots) if form.check else []
        mutes = _mutes(tx, service, chosen) if action in ("mute", "unmute") else {}
        taken_back = take_backs(tx, chosen[0], slots) if action == "accept" else 0
    shown, changed, staying = _checks_shown(chosen, mutes), [], []
    if action in ("accept", "unaccept"):
        every = [result for day in days for result in day.by_weight]
        found = decidable(every, form.cause or None)
        wanted = ACCEPTABLE if action == "accept" else [Verdict.ACCEPTED]
        changed = [result for result in found if result.verdict in wanted]
        days, chosen_ids = grouped(changed), set(map(id, found))
        shown = of_acceptance(found, taken_back) if action == "accept" else fingerprint(found)
        staying = grouped(
            r for r in every if r.verdict is Verdict.FAILED and id(r) not in chosen_ids
        )
    return render(
        request,
        "action.html",
        409 if isinstance(refusal, OutdatedError) else 422 if refusal else 200,
        action=action,
        form=form,
        checks=[one.check for one in chosen],
        days=days,
        segments=sorted((one for one in changed if one.segment), key=lambda one: -one.size),
        staying=staying if action == "accept" else [],
        mutes=mutes,
        shown=shown,
        refusal=refusal and str(refusal),
        has_changed=form.shown not in (None, shown),
        back=_back(form),
    )


def _checks(tx: Transaction, service: Service, form: Fields) -> list[Watched]:
    """Gives the check that a form names, or all that need the connection that it names."""
    if form.check:
        return [the_check(tx, service.config, form.check)]
    chosen = [
        one for one in watched(tx, service.config) if form.connection in one.check.connections
    ]
    if not chosen:
        raise NotFoundError("Name a check, or a connection that some check needs")
    return chosen


def _mutes(tx: Transaction, service: Service, chosen: list[Watched]) -> dict[str, Decision]:
    every = decisions.mutes(tx, service.clock())
    return {one.check.name: every[one.known.name] for one in chosen if one.known.name in every}


def _checks_shown(chosen: list[Watched], mutes: dict[str, Decision]) -> str:
    names = [one.check.name for one in chosen]
    return f"{digest([names, [(name, str(one.until)) for name, one in mutes.items()]]):x}"


def _back(form: Fields) -> str:
    """Gives the page that a form has come from."""
    is_one_day = form.check and form.day and not form.cause and not {",", "."} & set(form.day)
    if is_one_day:
        return link("day", check=form.check, day=form.day)
    return "incidents" if form.cause or form.connection else link("check", name=form.check)


def _done(request: Request, service: Service, form: Fields, act: Callable[[], object]) -> Response:
    try:
        act()
    except UsageError as refusal:
        return _preview(request, service, form, refusal)
    return redirect(_back(form))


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
@router.post("/unmute")
def silence(request: Request, service: TheService, form: Sent) -> Response:
    def act() -> None:
        config, audit, now = service.config, service.audit, service.clock()
        with audit.read() as tx:
            chosen = _checks(tx, service, form)
            mutes = _mutes(tx, service, chosen)
        names = [one.check.name for one in chosen]
        if request.scope["path"] == "/unmute":
            if mutes:
                _refuse_unless_shown(form, chosen, mutes)
                signature = Signature(form.who, form.note or UNMUTED, now)
                unmute(config, audit, Selection.of(*mutes), signature)
            return
        signature = Signature(form.who, form.note, now)
        own = signature.on(DecisionKind.MUTE)
        try:
            _refuse_unless_shown(form, chosen, mutes)
        except OutdatedError:
            if any((one.by, one.note) == (own.by, own.note) for one in mutes.values()):
                return  # The same form was sent twice.
            raise
        until = service.when(Selection.of(*names)).end_of_mute(form.until)
        # The mute of an outage cuts short none that a check has for another reason.
        longer = [name for name, one in mutes.items() if one.until and one.until > until]
        if names := [name for name in names if form.check or name not in longer]:
            mute(config, audit, Selection.of(*names), until, signature)

    return _done(request, service, form, act)


def _refuse_unless_shown(form: Fields, chosen: list[Watched], mutes: dict[str, Decision]) -> None:
    if form.shown not in (None, _checks_shown(chosen, mutes)):
        raise OutdatedError("These checks, or their mutes, are no longer as the page showed them")


@router.post("/rerun")
def rerun(request: Request, background: TheBackground, form: Sent) -> Response:
    service = background.service
    with service.audit.read() as tx:
        found = _checks(tx, service, form)
    try:
        _refuse_unless_shown(form, found, {})
    except OutdatedError as refusal:
        return _preview(request, service, form, refusal)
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
        return redirect(_back(form))
    progress = background.progress_of_run.get(run_id)
    return render(request, "run.html", run=run, progress=progress, back=_back(form))


@router.post("/explain")
def explain(
    background: TheBackground, form: Sent, every: Annotated[bool, Form()] = False
) -> Response:
    slot = background.service.when().slot(form.day)
    job = background.start_explaining(form.check, slot, with_all_keys=every)
    return redirect(link("explanation", id=job.id, check=job.table, day=slot))


@router.get("/explanation")
def explanation_page(
    request: Request,
    background: TheBackground,
    job_id: Annotated[str, Query(alias="id")],
    form: Sent,
) -> Response:
    try:
        job = background.explaining(job_id)
    except NotFoundError:
        if not form.check:
            raise
        return render(request, "explain_again.html", 404, form=form)
    return render(request, "explanation.html", job=job)
