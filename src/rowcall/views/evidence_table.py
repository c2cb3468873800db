"""A period's evidence as rows for a spreadsheet, with a pair of columns for each control total."""

from collections.abc import Iterator

from rowcall.core.incidents import Incident
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.core.model.results import Verdict
from rowcall.export import csv_lines
from rowcall.views.evidence import CheckEvidence, Evidence
from rowcall.views.evidence_lines import Line
from rowcall.views.period import latest_failures

FIELDS = (
    *("table", "owner", "scope", "business_date", "verdict", "depth", "source", "target", "delta"),
    *("cause", "detail", "checked_at", "failed_as", "opened_at", "ended_at", "resolution"),
    *("accepted_by", "accepted_at", "note"),
)
# These follow the control totals.
LAST_FIELDS = (
    *("columns_left_out", "columns_compared", "last_error", "edits"),
    *("source_database", "target_database", "history_compared"),
)
Row = dict[str, object]


def as_csv(evidence: Evidence) -> Iterator[str]:
    """Gives a row for each day and for what has no date, and one for each incident beside those."""
    results = (result for check in evidence.checks for result in check.results)
    columns = sorted({pair.column for result in results for pair in result.sums})
    totals = [f"{name}_{side}" for name in columns for side in ("source", "target")]
    blank: Row = dict.fromkeys([*FIELDS, *totals, *LAST_FIELDS])
    rows = (blank | _of_check(check) | row for check in evidence.checks for row in _rows(check))
    return csv_lines(list(blank), rows)


def _of_check(check: CheckEvidence) -> Row:
    return {
        "table": check.check.name,
        "owner": check.check.labels.owner,
        "history_compared": check.status.history_words,
    }


def _rows(check: CheckEvidence) -> Iterator[Row]:
    failures = latest_failures(check.incidents)
    accepted = {
        about.slot: decision
        for decision, about in check.decisions
        if decision.kind is DecisionKind.ACCEPT
    }
    for line in check.lines:
        row = _of_line(check, line)
        if line.slot in failures:
            row |= _of_incident(check, failures[line.slot])
        if line.accepted_with_history:
            row |= _of_acceptance(line.accepted_with_history)
        elif line.slot in accepted and _stands_accepted(line):
            row |= _of_acceptance(accepted[line.slot])
        yield row
    shown = {failures.get(line.slot) for line in check.lines}
    for incident in check.incidents:
        if incident not in shown:
            yield _on_its_own(check, incident, "incident" if incident.slot else "outage")
    for incident in check.open_outside:
        yield _on_its_own(check, incident, "open_outside")


def _stands_accepted(line: Line) -> bool:
    """A day that has failed in one segment may stand accepted in another."""
    verdicts = {result.verdict for result in line.counted.results}
    is_in_part = line.verdict == line.counted.verdict and Verdict.ACCEPTED in verdicts
    return line.verdict == Verdict.ACCEPTED or is_in_part


def _of_line(check: CheckEvidence, line: Line) -> Row:
    day = line.counted
    row: Row = {
        "scope": day.slot.scope,
        "business_date": day.slot.day,
        "verdict": line.verdict or "never_counted",
        "depth": day.depth,
        "cause": day.cause,
        "detail": line.detail,
        "last_error": line.last_error,
    }
    if day.results:
        lead = day.results[0]
        row["checked_at"] = lead.checked_at
        row["columns_left_out"] = lead.columns_left_out
        row["columns_compared"] = lead.columns_compared
        for side, place in check.databases[lead.definition].items():
            row[f"{side}_database"] = place
    if figures := day.figures:
        row["source"] = figures.source
        row["target"] = figures.target
        row["delta"] = figures.target - figures.source
        for column, (ours, theirs) in figures.totals.items():
            row |= {f"{column}_source": ours, f"{column}_target": theirs}
    return row


def _on_its_own(check: CheckEvidence, incident: Incident, scope: str) -> Row:
    detail = incident.detail
    if incident.slot and not incident.business_date:
        detail = f"{incident.slot}: {detail}"
    about: Row = {"scope": scope, "business_date": incident.business_date, "detail": detail}
    return _of_incident(check, incident) | about


def _of_incident(check: CheckEvidence, incident: Incident) -> Row:
    edits = (f"{edit.at:%Y-%m-%d %H:%M} UTC: {edit}." for edit in check.edits_that_ended(incident))
    return {
        "failed_as": incident.cause,
        "opened_at": incident.opened_at,
        "ended_at": incident.ended_at,
        "resolution": incident.resolution,
        "edits": " ".join(edits),
    }


def _of_acceptance(acceptance: Decision) -> Row:
    return {"accepted_by": acceptance.by, "accepted_at": acceptance.at, "note": acceptance.note}
