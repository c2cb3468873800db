"""The files that the dashboard offers, each under a name that says what it holds."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from rowcall.errors import NotFoundError
from rowcall.export import csv_lines
from rowcall.selection import Selection
from rowcall.views.evidence import evidence
from rowcall.views.evidence_table import as_csv
from rowcall.views.history import FIELDS, as_record
from rowcall.views.trend import trend
from rowcall.views.watched import the_check
from rowcall.web.context import Filter, TheBackground, TheService
from rowcall.web.evidence import as_html
from rowcall.web.pages import Days
from rowcall.web.rendering import HEADERS

router = APIRouter()
CHUNK = 2**16
LONGEST_NAME = 150


@router.get("/check.csv")
def check_csv(service: TheService, name: str, days: Days = 30) -> Response:
    with service.audit.read() as tx:
        found = trend(tx, the_check(tx, service.config, name), days, service.clock())
        lines = csv_lines(FIELDS, map(as_record, found.results(tx, service.clock())))
    return _csv(lines, f"{name} {found.first} to {found.last}")


@router.get("/evidence")
def evidence_file(
    service: TheService,
    chosen: Filter,
    month: str,
    check: str = "",
    kind: Annotated[Literal["html", "csv"], Query(alias="format")] = "html",
) -> Response:
    if check:
        chosen = Selection.of(check)
    when = service.when(chosen)
    first, last = when.month(month)
    with service.audit.read() as tx:
        found = evidence(tx, service.config, chosen, first, last, when.now)
    name = " ".join(
        filter(None, ["evidence", check, *chosen.owners, *chosen.tags, f"{first:%Y-%m}"])
    )
    if kind == "csv":
        return _csv(as_csv(found), name)
    return Response(as_html(found), 200, _attachment(name, "html"), "text/html")


@router.get("/keys.{kind}")
def key_file(
    background: TheBackground,
    kind: Literal["csv", "jsonl"],
    job_id: Annotated[str, Query(alias="id")],
) -> Response:
    job = background.explaining(job_id)
    if not job.key_files or not job.explanation:
        raise NotFoundError("These keys have not been listed; ask for them on the day's page")
    file = job.key_files[kind]

    def chunks() -> Iterator[bytes]:
        # Read by position and not from the file's cursor, since two people may download it at once.
        for start in range(0, os.fstat(file.fileno()).st_size, CHUNK):
            yield os.pread(file.fileno(), CHUNK, start)

    headers = _attachment(f"{job.table} {job.slot} keys", kind)
    media_type = "text/csv" if kind == "csv" else "application/jsonl"
    return StreamingResponse(chunks(), 200, headers, media_type)


@router.get("/repair-file")
def repair_file(background: TheBackground, job_id: Annotated[str, Query(alias="id")]) -> Response:
    job = background.repairing(job_id)
    if not (file := job.file):
        raise NotFoundError("This repair has not been written; ask for it on the day's page")

    def chunks() -> Iterator[bytes]:
        with file.path.open("rb") as data:
            while chunk := data.read(CHUNK):
                yield chunk

    headers = _attachment(f"{job.table} {job.slot} repair", job.file_format)
    return StreamingResponse(chunks(), 200, headers, "application/octet-stream")


def _csv(lines: Iterable[str], name: str) -> Response:
    # With a BOM, Excel reads it as UTF-8.
    return Response("".join(lines).encode("utf-8-sig"), 200, _attachment(name, "csv"), "text/csv")


def _attachment(name: str, suffix: str) -> dict[str, str]:
    safe = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-.")[-LONGEST_NAME:]
    disposition = f'attachment; filename="{safe}.{suffix}"'
    return HEADERS | {"Content-Disposition": disposition}
