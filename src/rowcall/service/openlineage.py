"""Tells a data catalogue of a run, as OpenLineage's assertions on the targets' datasets.

A result's detail and its segment are never sent, since they may hold values of rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from rowcall.actions.run import Reconciliation, RunReport
from rowcall.actions.target_datasets import DatasetName
from rowcall.config.settings import Config
from rowcall.config.urls import without_login
from rowcall.core.incidents import cause_of
from rowcall.core.model.results import Result, Verdict, by_check_and_slot
from rowcall.export import Record
from rowcall.service.web_calls import call
from rowcall.views.columns import differing_columns
from rowcall.views.depths import weakest_of

SEND_SECONDS = 10
USUAL_PATH = "/api/v1/lineage"
EVENT_SCHEMA = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"
FACET_SCHEMA = (
    "https://openlineage.io/spec/facets/1-2-0/DataQualityAssertionsDatasetFacet.json"
    "#/$defs/DataQualityAssertionsDatasetFacet"
)
STATUSES = {Verdict.FAILED: "fail", Verdict.ERROR: "error", Verdict.PENDING: "skip"}


def send(url: str, events: Sequence[Record]) -> None:
    """Posts the events. A password without a user is a token, which catalogues want as Bearer."""
    bare, login = without_login(url)
    headers = {}
    if login.startswith(":"):
        url = bare
        headers["Authorization"] = f"Bearer {unquote(login[1:])}"
    if not urlsplit(bare).path.strip("/"):
        server, mark, query = url.partition("?")
        url = f"{server.rstrip('/')}{USUAL_PATH}{mark}{query}"
    call(url, "An event for OpenLineage", SEND_SECONDS, events, headers)


def events(reconciliation: Reconciliation, report: RunReport) -> list[Record]:
    """Gives the two events that OpenLineage demands of a run: its start, and its end."""
    producer = f"pkg:generic/rowcall@{version('rowcall')}"
    inputs = []
    for dataset, assertions in _assertions(reconciliation, report).items():
        facet = {"_producer": producer, "_schemaURL": FACET_SCHEMA, "assertions": assertions}
        inputs.append({**dataset._asdict(), "inputFacets": {"dataQualityAssertions": facet}})
    run = {
        "producer": producer,
        "schemaURL": EVENT_SCHEMA,
        "run": {"runId": str(uuid4())},
        "job": {"namespace": "rowcall", "name": reconciliation.config.project},
    }
    started_at = min(result.checked_at for result in report)
    ended_at = reconciliation.clock()
    return [
        {**run, "eventType": "START", "eventTime": started_at.isoformat()},
        {**run, "eventType": "COMPLETE", "eventTime": ended_at.isoformat(), "inputs": inputs},
    ]


def _assertions(
    reconciliation: Reconciliation, report: RunReport
) -> dict[DatasetName, list[Record]]:
    by_dataset = defaultdict(list)
    for (name, _), segments in by_check_and_slot(report).items():
        if _is_still_running(reconciliation.config, segments):
            continue
        for dataset in reconciliation.datasets.get(name, ()):
            by_dataset[dataset].append(_assertion(segments))
    return by_dataset


def _is_still_running(config: Config, segments: Sequence[Result]) -> bool:
    """Tells whether a day is not over, and has kept up so far. It is neither right nor wrong."""
    worst = _worst(segments)
    check = config.check_named(worst.table)
    today = check and check.rules.calendar.day_of(worst.checked_at)
    return worst.verdict is Verdict.PENDING and worst.business_date == today


def _worst(segments: Sequence[Result]) -> Result:
    return min(segments, key=lambda result: result.verdict.rank)


def _assertion(segments: Sequence[Result]) -> Record:
    """Sums up one day of one check. It succeeds only if the day is verified."""
    worst = _worst(segments)
    depth = weakest_of(segments)
    return {
        "assertion": "matches_source",
        "name": f"{worst.table} {worst.slot}",
        "success": worst.verdict.is_settled,
        "status": "pass" if worst.verdict.is_settled else STATUSES[worst.verdict],
        "severity": "warn" if worst.verdict is Verdict.PENDING else "error",
        "params": {
            "check": worst.table,
            "scope": worst.scope,
            "date": worst.business_date and worst.business_date.isoformat(),
            "verdict": worst.verdict,
            "cause": None if cause_of(worst) == worst.verdict else cause_of(worst),
            "depth": depth and depth.depth,
            "source": _total([result.source for result in segments]),
            "target": _total([result.target for result in segments]),
            "columns": [column._asdict() for column in differing_columns(segments)],
        },
    }


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)
