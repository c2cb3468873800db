"""/healthz and /metrics. The figures come from the audit, so every instance gives the same."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from rowcall.audit import events, incidents, results, runs
from rowcall.core.model.results import Verdict
from rowcall.errors import AuditError
from rowcall.service.scheduler import Service
from rowcall.views.status import CheckStatus, status
from rowcall.views.watched import Watched, watched

HEALTH_SECONDS = 5


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["monitoring"])
    registry = CollectorRegistry()
    registry.register(AuditCollector(service))
    # The probe has its own thread, so that a hanging audit database blocks no other request.
    prober = ThreadPoolExecutor(1, "rowcall-health")

    def read_audit() -> None:
        with service.audit.read() as tx:
            runs.last_of_all_checks(tx)

    @router.get("/healthz", responses={503: {"description": "The scheduler or the audit fails."}})
    async def health() -> JSONResponse:
        try:
            await asyncio.wait_for(asyncio.wrap_future(prober.submit(read_audit)), HEALTH_SECONDS)
            problem = service.problem()
        except (AuditError, TimeoutError):
            # Anyone may ask here, so the details stay in the log.
            problem = "The audit database does not answer"
        if problem:
            return JSONResponse({"status": "failing", "detail": problem}, 503)
        return JSONResponse({"status": "ok"})

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return router


class AuditCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Gauge]:
        with self._service.audit.read() as tx:
            last = runs.last_of_all_checks(tx)
            success = runs.last_of_all_checks(tx, without_error=True)
            verdicts = results.verdicts_of_run(tx, last.id) if last else {}
            open_incidents = incidents.count_open(tx)
            unsent = len(events.unsent(tx))
            checks = watched(tx, self._service.config)
            statuses = status(tx, checks, self._service.clock())
        yield Gauge(
            "rowcall_last_success_timestamp_seconds",
            "When a run of all checks last ended without an error; 0 if none has.",
            success.finished_at.timestamp() if success and success.finished_at else 0,
        )
        yield Gauge(
            "rowcall_last_run_duration_seconds",
            "How long the last run of all checks took.",
            (last.finished_at - last.started_at).total_seconds()
            if last and last.finished_at
            else 0,
        )
        by_verdict = Gauge(
            "rowcall_last_run_results", "Results of the last run of all checks.", labels=["verdict"]
        )
        for verdict in Verdict:
            by_verdict.add_metric([verdict.value], verdicts.get(verdict, 0))
        yield by_verdict
        yield Gauge("rowcall_open_incidents", "Incidents that are open.", open_incidents)
        yield Gauge("rowcall_unsent_alerts", "Events that a destination still lacks.", unsent)
        next_run = self._service.next_run().timestamp()
        yield Gauge("rowcall_next_run_timestamp_seconds", "The next scheduled time.", next_run)
        yield from _of_each_check(checks, statuses)


def _of_each_check(checks: Sequence[Watched], statuses: Sequence[CheckStatus]) -> list[Gauge]:
    open_incidents = Gauge(
        "rowcall_check_open_incidents",
        "Open incidents of a check and of its connections.",
        labels=["check"],
    )
    verified = Gauge(
        "rowcall_check_verified_through_timestamp_seconds",
        "The end of the day that a check is verified through; 0 if there is none.",
        labels=["check"],
    )
    for watched_check, standing in zip(checks, statuses, strict=True):
        day = standing.verified_through
        until = watched_check.check.rules.calendar.end_of(day) if day else standing.verified_at
        open_incidents.add_metric([standing.table], standing.open_incidents)
        verified.add_metric([standing.table], until.timestamp() if until else 0)
    return [open_incidents, verified]
