"""A run, followed by its alerts and the heartbeat."""

import logging

from rowcall.actions.run import Reconciliation, RunReport
from rowcall.core.results import ExitCode
from rowcall.service import alerts

log = logging.getLogger(__name__)
HEARTBEAT_SECONDS = 10


def run_and_announce(reconciliation: Reconciliation) -> RunReport:
    """The heartbeat says that every due day was looked at, and that anything wrong was told."""
    config, request = reconciliation.config, reconciliation.request
    report = reconciliation.run()
    if request.announce:
        sent = alerts.deliver(config, reconciliation.audit, reconciliation.clock, after_a_run=True)
        is_whole = request.all_checks and request.start is None and bool(report.results)
        could_count = report.exit_code in (ExitCode.OK, ExitCode.FAILED)
        if config.heartbeat and sent and is_whole and could_count:
            _beat(config.heartbeat)
    return report


def _beat(url: str) -> None:
    import requests

    try:
        requests.get(url, timeout=HEARTBEAT_SECONDS).raise_for_status()
    except requests.RequestException as error:
        # Its message would show the URL, which is a secret.
        cause = type(error).__name__ if error.response is None else error.response.status_code
        log.warning("The heartbeat was not received (%s).", cause)
