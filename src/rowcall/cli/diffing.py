"""The command that compares two databases without a configuration."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowcall.cli.explanation import print_keys
from rowcall.cli.options import complain, split_at_commas
from rowcall.cli.repairing import DeletesOption, WhichDeletes
from rowcall.cli.terminal import badge, columns, print_columns, progress, say
from rowcall.core.model.results import Verdict
from rowcall.errors import UsageError
from rowcall.export import Record, csv_lines, some, to_json

if TYPE_CHECKING:
    from rowcall.diffing.report import DiffReport

CSV_FIELDS = ("table", "verdict", "source", "target", "rows_differing", "column", "kind", "detail")


class DiffFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    HTML = "html"
    JUNIT = "junit"


def diff(
    source: Annotated[
        str | None, typer.Argument(metavar="SOURCE", help="A database's URL, or a path of files.")
    ] = None,
    target: Annotated[str | None, typer.Argument(metavar="TARGET", help="Likewise.")] = None,
    tables: Annotated[
        list[str] | None,
        typer.Option("--table", metavar="NAME[=NAME]", help="A name, glob or pair; repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Tables to leave out; repeatable.")
    ] = None,
    key: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Default: the primary key.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Names or globs to leave out.")
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Only these rows, on both sides.")
    ] = None,
    limit: Annotated[int, typer.Option(help="Keys to list of each kind, for each table.")] = 10,
    settle: Annotated[
        str | None, typer.Option(metavar="TIME", help="Wait so long for rows to arrive.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Count every difference of the schemas.")
    ] = False,
    repair: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the SQL that mends the target.")
    ] = None,
    deletes: DeletesOption = WhichDeletes.SAFE,
    source_schema: Annotated[str | None, typer.Option(help="Default: the role's own.")] = None,
    target_schema: Annotated[
        str | None, typer.Option(help="Default: the one that has most of the tables.")
    ] = None,
    output: Annotated[
        DiffFormat, typer.Option("--format", help="How to print it.")
    ] = DiffFormat.TABLE,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="Take its checks in place of URLs."),
    ] = None,
) -> None:
    """Compare two databases, tables or files as they are now; store nothing.

    Exit codes: 0 they are equal; 1 they differ; 2 bad usage; 3 something could not be compared.
    """
    from rowcall.diffing.comparison import compare
    from rowcall.diffing.request import DiffRequest

    request = DiffRequest(
        source=source,
        target=target,
        config=config,
        source_schema=source_schema,
        target_schema=target_schema,
        tables=tables or (),
        exclude=split_at_commas(exclude),
        key=split_at_commas(key),
        ignore=split_at_commas(ignore),
        where=where,
        limit=limit,
        settle=_duration(settle),
        strict=strict,
        repair=repair,
        deletes=deletes,
    )
    with progress("Comparing tables") as on_progress:
        report = compare(request, on_progress)
    _print(report, output)
    if report.repair_error:
        complain(f"{repair} was not written. {report.repair_error}")
    elif repair:
        wrote = f"Wrote {repair}. rowcall never runs it; read it first."
        complain("\n".join([*report.repair_notes, wrote]))
    raise typer.Exit(report.exit_code)


def _duration(typed: str | None) -> timedelta:
    from rowcall.config import values

    try:
        return values.duration(typed or "0")
    except ValueError as error:
        raise UsageError(f"--settle {error}") from None


def _print(report: "DiffReport", output: DiffFormat) -> None:
    from rowcall.diffing import documents

    match output:
        case DiffFormat.TABLE:
            _print_for_people(report)
        case DiffFormat.JSON:
            typer.echo(to_json(report.as_record()))
        case DiffFormat.CSV:
            typer.echo("".join(csv_lines(CSV_FIELDS, _records(report))), nl=False)
        case DiffFormat.MARKDOWN:
            typer.echo(documents.as_markdown(report), nl=False)
        case DiffFormat.HTML:
            typer.echo(documents.as_html(report), nl=False)
        case DiffFormat.JUNIT:
            typer.echo(documents.as_junit(report), nl=False)


def _records(report: "DiffReport") -> Iterator[Record]:
    blank = dict.fromkeys(CSV_FIELDS)
    yield from (blank | table.as_record() for table in report.tables)
    yield from (blank | difference._asdict() for difference in report.schema)


def _print_for_people(report: "DiffReport") -> None:
    from rowcall.diffing.documents import left_out

    heading, *lines = columns(
        ("verdict", "table", "source", "target", "differing"),
        (
            [badge(table.verdict), table.table, table.source, table.target, table.rows_differing]
            for table in report.tables
        ),
    )
    typer.echo(heading)
    for table, line in zip(report.tables, lines, strict=True):
        typer.echo(line)
        if table.verdict is not Verdict.OK or not table.rows:
            say(f"    {table.detail}")
    for rows in (table.rows for table in report.tables if table.rows):
        for kind in (kind for kind, keys in rows.findings.items() if keys.listed):
            print_keys(
                kind, rows, title=f"{rows.table}: ", for_the_rest="raise --limit to see them"
            )
    _print_schema_differences(report)
    if omissions := list(left_out(report)):
        say()
        say("Left out:")
        for name, words in omissions:
            say(f"  {name}: {words}" if name else f"  {words}")
    say()
    say(report.summary)


def _print_schema_differences(report: "DiffReport") -> None:
    """Prints one line for all the columns of a table that differ in the same way."""
    alike = defaultdict[tuple[str, str, str], list[str]](list)
    for table, column, kind, detail in report.schema:
        alike[table, kind, detail] += [column] if column else []
    if alike:
        say()
        print_columns(
            ("schema of", "kind", "column", "detail"),
            ([table, kind, some(names), detail] for (table, kind, detail), names in alike.items()),
        )
