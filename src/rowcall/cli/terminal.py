"""Printing: aligned columns that are never cut off, records, and progress."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import typer

from rowcall.cli.options import Format
from rowcall.core.model.results import Verdict
from rowcall.export import Record, csv_lines, json_parts, printable

MARKS = {
    Verdict.OK: ("✓", "green"),
    Verdict.ACCEPTED: ("≈", "cyan"),
    Verdict.WARNING: ("!", "yellow"),
    Verdict.PENDING: ("…", "blue"),
    Verdict.FAILED: ("✗", "red"),
    Verdict.ERROR: ("?", "magenta"),
}
QUIET_SECONDS = 10
BAR_WIDTH = 20
RECORDS_AT_ONCE = 1000


class Styled(NamedTuple):
    text: str
    colour: str | None = None


Cell = Styled | str | int | None


def badge(verdict: Verdict) -> Styled:
    mark, colour = MARKS[verdict]
    return Styled(f"{mark} {verdict}", colour)


def count_bar(source: int, target: int, largest: int, colour: str = "red") -> Styled:
    """Draws two counts: solid for rows on both sides, light for missing ones, + for extra ones."""
    both = round(min(source, target) / (largest or 1) * BAR_WIDTH)
    # Rounded up, so that a difference of one row is still visible.
    off = ceil(abs(target - source) / (largest or 1) * BAR_WIDTH)
    both = min(both, BAR_WIDTH - off)
    off_mark = "░" if target < source else "+"
    return Styled("█" * both + off_mark * off, colour)


def say(text: str = "") -> None:
    typer.echo(printable(text))


def columns(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[str]:
    """Lays out a heading line and a line per row, and leaves out the columns that are empty.

    A column is aligned right if it has numbers, or if its heading starts with ">".
    """
    table = list(rows)
    lines: list[list[str]] = [[] for _ in range(len(table) + 1)]
    for heading, cells in filled_columns(headings, table):
        column = [Styled(heading.lstrip(">"), "bright_black"), *map(styled, cells)]
        width = max(len(cell.text) for cell in column)
        right = heading.startswith(">") or any(isinstance(cell, int) for cell in cells)
        for line, (text, colour) in zip(lines, column, strict=True):
            padding = " " * (width - len(text))
            text = typer.style(text, fg=colour) if colour and text else text
            line.append(padding + text if right else text + padding)
    return ["  ".join(line).rstrip() for line in lines]


def filled_columns(
    headings: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> list[tuple[str, Sequence[Cell]]]:
    """Gives each column that is not empty, as its heading and its cells."""
    by_heading = zip(headings, zip(*rows, strict=True), strict=False)
    return [(name, cells) for name, cells in by_heading if set(cells) - {None, ""}]


def print_columns(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    typer.echo("\n".join(columns(headings, rows)))


def styled(cell: Cell) -> Styled:
    if isinstance(cell, Styled):
        return Styled(printable(cell.text), cell.colour)
    return Styled(f"{cell:,}" if isinstance(cell, int) else printable(cell or ""))


def print_records(
    output: Format,
    name: str,
    names: Sequence[str],
    records: Iterable[Record],
    beside: Mapping[str, Any] | None = None,
) -> None:
    is_json = output is Format.JSON
    texts = json_parts(beside or {}, name, records) if is_json else csv_lines(names, records)
    while text := "".join(islice(texts, RECORDS_AT_ONCE)):
        typer.echo(text, nl=False)


def print_objects(
    output: Format,
    name: str,
    dataclass: type,
    objects: Iterable[Any],
    beside: Mapping[str, Any] | None = None,
    without: Sequence[str] = (),
) -> None:
    names = [field.name for field in fields(dataclass) if field.name not in without]
    records = ({field: record[field] for field in names} for record in map(asdict, objects))
    print_records(output, name, names, records, beside)


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Shows progress as a bar in a terminal, and as a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _occasional_line(what)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    reading = TextColumn("{task.fields[reading]}", markup=False)
    parts = (
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        reading,
    )
    with Progress(
        *parts, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(what, total=None, reading="")
        with _showing_long_readings(lambda words: bar.update(task, reading=printable(words))):
            yield lambda done, total: bar.update(task, completed=done, total=total, reading="")


@contextmanager
def _showing_long_readings(show: Callable[[str], None]) -> Iterator[None]:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            show(record.getMessage())

    log = logging.getLogger("rowcall.progress")
    handler = Handler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _occasional_line(what: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= QUIET_SECONDS:
            last = time.monotonic()
            print(f"{what}: {done} of {total} done", file=sys.stderr)

    return report
