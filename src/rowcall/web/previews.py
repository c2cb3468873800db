"""The page that shows what Accept, Take back, Rerun, Mute or Unmute would do, and asks."""

from fastapi import APIRouter, Request, Response

from rowcall.actions.mute import fingerprint_of_mutes
from rowcall.actions.shown import fingerprint
from rowcall.actions.to_decide import Asked, ToDecide
from rowcall.audit import decisions
from rowcall.audit.store import Transaction
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.core.model.results import Result, Verdict
from rowcall.errors import NotFoundError, OutdatedError, UsageError
from rowcall.service.scheduler import Service
from rowcall.views.watched import Watched, the_check, watched
from rowcall.views.whole_day import grouped, whole_days
from rowcall.web.context import TheService
from rowcall.web.forms import Fields, Sent
from rowcall.web.rendering import render

router = APIRouter()
PREVIEWS = ("/accept", "/unaccept", "/rerun", "/mute", "/unmute")


def preview(request: Request, service: TheService, form: Sent) -> Response:
    return show_preview(request, service, form)


for path in PREVIEWS:
    router.get(path)(preview)


def show_preview(
    request: Request, service: Service, form: Fields, refusal: UsageError | None = None
) -> Response:
    """Shows what an action would do. After a refusal it adds the reason, and keeps what was typed.

    The action is the one that the request's path names.
    """
    action = request.scope["path"].strip("/")
    slots = form.slots(service.when())
    changed: list[Result] = []
    mutes = {}
    # The fingerprint is taken before the rest is read. If a run or a decision comes in between, the
    # form is then refused, and does not act on something newer than its page.
    with service.audit.read() as tx:
        chosen = checks_of(tx, service, form)
        if action in ("accept", "unaccept") and form.check and slots:
            asked = Asked(form.check, None, form.cause or None, slots)
            to_decide = ToDecide.read(tx, service.config, asked, DecisionKind(action))
            shown = to_decide.fingerprint
            changed = to_decide.chosen
        elif action in ("mute", "unmute"):
            shown = fingerprint_of_mutes(tx, chosen)
            mutes = _mutes_of(tx, service, chosen)
        else:
            shown = fingerprint_of_checks(chosen)
        current = whole_days(tx, chosen[0], slots, service.clock()) if form.check else []
    changing = {(result.slot, result.segment_key) for result in changed}
    staying = grouped(
        result
        for day in current
        for result in day.by_weight
        if result.verdict is Verdict.FAILED and (result.slot, result.segment_key) not in changing
    )
    return render(
        request,
        "action.html",
        _status_code(refusal),
        action=action,
        form=form,
        checks=[check.check for check in chosen],
        days=current if action == "rerun" else grouped(changed),
        current=current,
        segments=sorted(
            (result for result in changed if result.segment), key=lambda result: -result.size
        ),
        staying=staying if action == "accept" else [],
        mutes=mutes,
        shown=shown,
        refusal=refusal and str(refusal),
        has_changed=form.shown not in (None, shown),
        back=form.back,
    )


def _status_code(refusal: UsageError | None) -> int:
    if refusal is None:
        return 200
    return 409 if isinstance(refusal, OutdatedError) else 422


def checks_of(tx: Transaction, service: Service, form: Fields) -> list[Watched]:
    """Gives the check that a form names, or all that need the connection that it names."""
    if form.check:
        return [the_check(tx, service.config, form.check)]
    chosen = [
        check for check in watched(tx, service.config) if form.connection in check.check.connections
    ]
    if not chosen:
        raise NotFoundError("Name a check, or a connection that some check needs")
    return chosen


def fingerprint_of_checks(chosen: list[Watched]) -> str:
    return fingerprint(check.check.name for check in chosen)


def _mutes_of(tx: Transaction, service: Service, chosen: list[Watched]) -> dict[str, Decision]:
    every = decisions.mutes(tx, service.clock())
    return {
        check.check.name: every[check.known.name] for check in chosen if check.known.name in every
    }
