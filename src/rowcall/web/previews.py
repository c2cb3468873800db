"""The page that shows what Accept, Take back, Rerun, Mute or Unmute would do, and asks."""

from fastapi import APIRouter, Request, Response

from rowcall.audit import decisions
from rowcall.audit.store import Transaction
from rowcall.core.accepting import ACCEPTABLE, decidable
from rowcall.core.decisions import Decision, fingerprint
from rowcall.core.results import Verdict
from rowcall.errors import NotFoundError, OutdatedError, UsageError
from rowcall.service.scheduler import Service
from rowcall.views.watched import Watched, the_check, watched
from rowcall.views.whole_day import grouped, whole_days
from rowcall.web.context import TheService
from rowcall.web.forms import Fields, Sent
from rowcall.web.rendering import render
from rowcall.web.shown import of_acceptance, of_checks, take_backs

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
    action, slots = request.scope["path"].strip("/"), form.slots(service.when())
    with service.audit.read() as tx:
        chosen = checks_of(tx, service, form)
        days = whole_days(tx, chosen[0], slots) if form.check else []
        mutes = mutes_of(tx, service, chosen) if action in ("mute", "unmute") else {}
        taken_back = take_backs(tx, chosen[0], slots) if action == "accept" else 0
    shown, changed, staying = of_checks(chosen, mutes), [], []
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
        back=form.back,
    )


def checks_of(tx: Transaction, service: Service, form: Fields) -> list[Watched]:
    """Gives the check that a form names, or all that need the connection that it names."""
    if form.check:
        return [the_check(tx, service.config, form.check)]
    chosen = [
        one for one in watched(tx, service.config) if form.connection in one.check.connections
    ]
    if not chosen:
        raise NotFoundError("Name a check, or a connection that some check needs")
    return chosen


def mutes_of(tx: Transaction, service: Service, chosen: list[Watched]) -> dict[str, Decision]:
    every = decisions.mutes(tx, service.clock())
    return {one.check.name: every[one.known.name] for one in chosen if one.known.name in every}
