"""A run, followed by its alerts, the heartbeat and its events for OpenLineage."""

from concurrent.futures import wait

from rowcall.actions.run import Reconciliation, RunReport
from rowcall.audit import decisions
from rowcall.core.model.results import ExitCode, Verdict
from rowcall.deadlines import in_background
from rowcall.service import alerts, openlineage
from rowcall.service.web_calls import call
from rowcall.views.status import CheckStatus, status
from rowcall.views.watched import watched

HEARTBEAT_SECONDS = 10
# How long a run that is stopped gets to cancel its queries and to note that.
STOP_SECONDS = 5


def run_and_announce(reconciliation: Reconciliation) -> RunReport:
    """Runs on another thread, so that Ctrl-C cannot break into a write to the audit database."""
    work = in_background(lambda: _run_and_announce(reconciliation))
    try:
        return work.result()
    finally:
        if not work.done():
            reconciliation.stop()
            wait([work], STOP_SECONDS)


def _run_and_announce(reconciliation: Reconciliation) -> RunReport:
    """Runs, sends the alerts, and then the heartbeat if all went well.

    The heartbeat promises that every due day was looked at, and that anything wrong was told.
    """
    config = reconciliation.config
    request = reconciliation.request
    audit = reconciliation.audit
    clock = reconciliation.clock
    report = reconciliation.run()
    if request.announce:
        is_routed = alerts.catch_up(config, audit, clock())
        is_told = alerts.deliver(config, audit, clock, after_a_run=True) and is_routed
        is_by_labels = request.selection.goes_by_labels and not request.selection.names
        is_whole = (request.all_checks or is_by_labels) and not request.start and report.results
        if config.heartbeat and is_told and is_whole and _could_count(reconciliation, report):
            call(config.heartbeat, "The heartbeat", HEARTBEAT_SECONDS)
        if config.openlineage and report.results:
            openlineage.send(config.openlineage, openlineage.events(reconciliation, report))
    return report


def _could_count(reconciliation: Reconciliation, report: RunReport) -> bool:
    """Tells whether no check is in error, apart from muted ones.

    Checks that this run did not take count too. Otherwise the heartbeat of an hourly run would hide
    the error of a nightly one.
    """
    config = reconciliation.config
    now = reconciliation.clock()
    with reconciliation.audit.read() as tx:
        muted = decisions.mutes(tx, now)
        request = reconciliation.request
        others = [entry for entry in watched(tx, config) if not request.takes(entry.check)]
        statuses = status(tx, others, now)
    # Under cron, the other checks depend on another crontab line, which may have stopped. So those
    # that are behind count as in error. `serve` catches up on them by itself.
    is_cron = not request.scheduled_for
    in_error = {check.table for check in statuses if check.errors}
    if is_cron:
        in_error |= {check.table for check in statuses if _is_behind(check)}
    in_error |= {result.table for result in report if result.verdict is Verdict.ERROR}
    is_excused = report.exit_code is ExitCode.ERROR and bool(in_error)
    is_over = report.exit_code in (ExitCode.OK, ExitCode.FAILED) or is_excused
    return is_over and in_error <= muted.keys()


def _is_behind(check: CheckStatus) -> bool:
    was_never_counted = not check.verdict and not check.starts_on
    return bool(check.days_behind) or was_never_counted
