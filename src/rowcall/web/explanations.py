"""The Explain button, and the page that waits for its answer."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from rowcall.errors import NotFoundError
from rowcall.export import link
from rowcall.web.context import TheBackground
from rowcall.web.forms import Sent
from rowcall.web.rendering import redirect, render

router = APIRouter()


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
