"""A diff as a sign-off in HTML or Markdown, and as JUnit's XML.

These are passed on, so they name the keys and columns that differ, and no other value of a row.
"""

import html
from collections.abc import Iterator, Sequence

from rowcall.core.model.results import Verdict
from rowcall.diffing.report import DiffReport, SchemaKind, TableDiff
from rowcall.documents import Case, Cell, Outcome, Section, cell_text, junit, markdown

TITLES = {
    Verdict.OK: "Source and target are equal",
    Verdict.FAILED: "Source and target differ",
    Verdict.ERROR: "Source and target could not be wholly compared",
}
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.4 system-ui, sans-serif; margin: 2em auto; max-width: 70em; padding: 0 1em }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ border-bottom: 1px solid #ccc; padding: .3em .6em; text-align: left }}
td {{ vertical-align: top; overflow-wrap: break-word }}
.number {{ text-align: right }}
.ok {{ color: #17692f }} .failed, .error {{ color: #b3261e }}
</style>
<h1 class="{verdict}">{title}</h1>
<p>{summary}</p>
{sections}
</html>
"""


def as_html(report: DiffReport) -> str:
    def cell(value: Cell) -> str:
        opening = "<td>"
        if isinstance(value, int):
            opening = '<td class="number">'
        elif isinstance(value, Verdict):
            opening = f'<td class="{value}">'
        return f"{opening}{html.escape(cell_text(value))}</td>"

    lines = []
    for title, headings, rows in _sections(report):
        lines.append(f"<h2>{title}</h2>\n<table>")
        lines.append(f"<tr>{''.join(f'<th>{heading}</th>' for heading in headings)}</tr>")
        lines += [f"<tr>{''.join(map(cell, row))}</tr>" for row in rows]
        lines.append("</table>")
    return PAGE.format(
        title=TITLES[report.verdict],
        verdict=report.verdict,
        summary=report.summary,
        sections="\n".join(lines),
    )


def as_markdown(report: DiffReport) -> str:
    return markdown(TITLES[report.verdict], [report.summary], _sections(report))


def as_junit(report: DiffReport) -> str:
    """Gives a test for each table, and one for each difference of the schemas."""
    cases = [
        Case("tables", table.table, Outcome.of(table.verdict), table.detail)
        for table in report.tables
    ]
    for table, column, kind, detail in report.schema:
        outcome = Outcome.ERROR if kind is SchemaKind.UNKNOWN else Outcome.FAILURE
        name = " ".join(filter(None, [table, column, kind]))
        cases.append(Case("schema", name, outcome if report.strict else Outcome.SKIPPED, detail))
    return junit("rowcall diff", cases, report.ended_at - report.started_at)


def _sections(report: DiffReport) -> list[Section]:
    tables = report.tables
    when = [f"{moment:%Y-%m-%d %H:%M:%S} UTC" for moment in (report.started_at, report.ended_at)]
    sections = [
        Section(
            "What was compared",
            ("Source", "Target", "Started", "Ended"),
            [(report.source, report.target, *when)],
        ),
        Section(
            "Tables",
            ("Table", "Verdict", "Source", "Target", "Differing", "Detail"),
            [
                (
                    table.table,
                    table.verdict,
                    table.source,
                    table.target,
                    table.rows_differing,
                    table.detail,
                )
                for table in tables
            ],
        ),
        Section(
            "Rows that differ",
            ("Table", "Kind", "Key", "Columns"),
            [row for table in tables for row in _differing_rows(table)],
        ),
        Section("Schemas", ("Table", "Column", "Kind", "Detail"), report.schema),
        Section("Left out", ("Table", "What"), list(left_out(report))),
        Section(
            "Columns that were compared",
            ("Table", "Key", "Columns"),
            [
                (table.table, ", ".join(table.key) or "none", ", ".join(table.columns_compared))
                for table in tables
                if table.columns_compared
            ],
        ),
    ]
    return [section for section in sections if section.rows]


def _differing_rows(table: TableDiff) -> Iterator[Sequence[Cell]]:
    if not table.rows:
        return
    for kind, keys in table.rows.findings.items():
        listed = table.rows.listed(kind, show_values=False)
        for finding in listed:
            columns = ", ".join(values.column for values in finding.values)
            yield table.table, kind, finding.key_in_words, columns
        if rest := (keys.count or 0) - len(listed):
            yield table.table, kind, f"{rest:,} not listed", None


def left_out(report: DiffReport) -> Iterator[tuple[str | None, str]]:
    """Gives all that was not compared on purpose, each with its table if it has one."""
    yield from ((None, words) for words in report.left_out)
    for table in report.tables:
        yield from ((table.table, words) for words in table.filters)
        unwanted = {column for column, rows, _ in table.columns if rows is None}
        if ignored := [name for name in table.columns_left_out if name not in unwanted]:
            yield table.table, f"The columns {', '.join(ignored)}"
