"""A run and a status for a CI job: Markdown for its summary, and JUnit's XML for its tests."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from rowcall.cli import overviews, run_report
from rowcall.cli.options import ResultFormat
from rowcall.cli.terminal import Cell, filled_columns, styled
from rowcall.core.model.results import Verdict
from rowcall.documents import Case, Outcome, Section, junit, markdown, result_name

if TYPE_CHECKING:
    from rowcall.actions.run import RunReport
    from rowcall.views.gate import Gate
    from rowcall.views.standing import StatusReport
    from rowcall.views.status import CheckStatus
    from rowcall.views.watched import Departed

# A CI server may refuse a long summary, and nobody reads more rows than these.
MOST_ROWS = 200


def print_run(report: "RunReport", output: ResultFormat, *, strict: bool) -> None:
    if output is ResultFormat.JUNIT:
        _print(junit("rowcall run", list(_cases_of_run(report, strict=strict))))
        return
    groups = run_report.shown_groups(report.results)
    rows = [[*run_report.row(group), run_report.detail(group)] for group in groups[:MOST_ROWS]]
    paragraphs = (report.caveat or "").splitlines()
    paragraphs.append(run_report.summary(report.run_id, report.results))
    if unlisted := run_report.left_unlisted(groups[MOST_ROWS:]):
        paragraphs.append(unlisted)
    headings = *run_report.HEADINGS, "detail"
    _print(markdown("rowcall run", paragraphs, _table("Results", headings, rows)))


def _cases_of_run(report: "RunReport", *, strict: bool) -> Iterator[Case]:
    # Even a strict run lets the running day be pending, so its exit code has the last word.
    strict = strict and bool(report.exit_code)
    for result in report:
        outcome = Outcome.of(result.verdict, strict=strict)
        yield Case(result.table, result_name(result), outcome, f"{result.verdict}: {result.detail}")
    if report.caveat:
        yield Case("rowcall", "rowcall run", Outcome.ERROR, report.caveat)


def print_status(
    found: "StatusReport", day: str, now: datetime, output: ResultFormat, *, strict: bool
) -> None:
    """`day` is the one that was required, if `found` has a gate."""
    if output is ResultFormat.JUNIT:
        cases = list(_cases_of_status(found, day, now, strict=strict))
        _print(junit("rowcall status", cases))
        return
    title = "rowcall status"
    paragraphs = []
    if found.gate:
        title += f": the gate for {day} is {'closed' if found.exit_code else 'open'}"
        paragraphs += overviews.gate_summary(day, found.gate).splitlines()
    errors = dict.fromkeys(status.last_error for status in found if status.last_error)
    paragraphs += [f"Last error: {error}" for error in errors]
    paragraphs += map(_departure, found.no_longer_in_file)
    rows = overviews.status_rows(found.checks, now)
    _print(markdown(title, paragraphs, _table("Checks", overviews.STATUS_HEADINGS, rows)))


def _cases_of_status(
    found: "StatusReport", day: str, now: datetime, *, strict: bool
) -> Iterator[Case]:
    """Gives a test for each check. With a gate, it ends as the gate's answer for that check."""
    for status in found:
        name = status.table
        detail = _status_words(status, now)
        if found.gate:
            verdict, reason = _at_the_gate(found.gate, name)
            outcome = Outcome.of(verdict, strict=strict)
            yield Case(name, f"{name} {day}", outcome, f"{reason} ({detail})")
        else:
            yield Case(name, name, Outcome.of(status.verdict), detail)
    for gone in found.no_longer_in_file:
        yield Case(gone.name, gone.name, Outcome.SKIPPED, _departure(gone))


def _at_the_gate(gate: "Gate", name: str) -> tuple[Verdict | None, str]:
    if name in gate.left_out:
        return None, "not counted before its since"
    if name in gate.counted_elsewhere:
        return None, "counted at another place"
    if name in gate.recent_failures:
        return Verdict.FAILED, "a day within the lookback has failed"
    answer = gate.checks[name]
    return answer.verdict, answer.reason or answer.verdict or "never counted"


def _departure(gone: "Departed") -> str:
    return f"No longer in the file: {overviews.departure(gone)}."


def _status_words(status: "CheckStatus", now: datetime) -> str:
    (row,) = overviews.status_rows([status], now)
    cells = dict(zip(overviews.STATUS_HEADINGS, row, strict=True))
    del cells["check"]
    cells["last error"] = status.last_error
    return "; ".join(f"{heading}: {styled(cell).text}" for heading, cell in cells.items() if cell)


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[Section]:
    """Gives a terminal's table as a section, or none if it has no rows."""
    columns = filled_columns(headings, rows)
    texts = [[styled(cell).text for cell in cells] for _, cells in columns]
    names = [heading.lstrip(">") for heading, _ in columns]
    return [Section(title, names, list(zip(*texts, strict=True)))] if columns else []


def _print(document: str) -> None:
    """Writes UTF-8 whatever the terminal has, since the output is a file to hand on."""
    typer.echo(document.encode(), nl=False)
