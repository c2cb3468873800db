"""Gives DuckDB a CSV file that starts with its first record, and says what is wrong with one."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from rowcall.config.file_settings import CsvOptions
from rowcall.connectors.files.csv_layout import (
    LONGEST_ROW,
    Layout,
    Unclear,
    is_blank,
    layout_of,
    lines_of,
    records_of,
    refuse_a_total,
    row_too_long,
)
from rowcall.connectors.files.job import Job
from rowcall.connectors.files.text_files import (
    copied,
    decoded,
    naming,
    needs_a_copy,
    new_file,
    open_plain,
)
from rowcall.errors import CountError

# So many bytes at the end of a file are searched for its last lines.
TAIL = 2**18


class Plain(NamedTuple):
    """A CSV file that starts with its header, or else with its first row."""

    # The user's file, and the one to read, which may be the same.
    path: str
    text: str
    layout: Layout


def plain_file(job: Job, path: str, scratch: Path) -> Plain | None:
    """Copies a file only if DuckDB cannot read it as it lies. An empty one gives None."""
    options = job.files.csv
    text = path
    job.connector.raise_if_cancelled()
    with _naming(job, path):
        if needs_a_copy(job, path) or options.skip_footer:
            with decoded(job, path) as stored:
                text = copied(stored, scratch)
        if options.skip_footer:
            os.truncate(text, _last_lines(text, options.skip_footer)[0])
        with open_plain(text) as file:
            layout = layout_of(file, options)
        if layout is None:
            return None
        _refuse_overlong_lines(text)
        if options.skip_footer is None:
            refuse_a_total(_last_lines(text, 1)[1], layout, options)
        if layout.lines_above:
            with open_plain(text) as file:
                for _ in range(layout.lines_above):
                    file.readline()
                text = copied(file, scratch)
    return Plain(path, text, layout)


def _refuse_overlong_lines(path: str) -> None:
    """Keeps such a line from DuckDB, which would hold an error for each of its surplus values.

    It spans a whole step of half the limit. So a glance at each step clears an ordinary file.
    """
    step = LONGEST_ROW // 2
    with open(path, "rb") as data:
        for offset in range(0, os.path.getsize(path), step):
            data.seek(offset)
            if len(data.readline(step)) == step:
                break
        else:
            return
    with open_plain(path) as file:
        for _ in lines_of(file):
            pass


def tidied(job: Job, plain: Plain, scratch: Path) -> tuple[Plain, int]:
    """Goes through a file that DuckDB has refused, and raises an error for its first bad row.

    If it has none, DuckDB has minded only its mixed line endings, its lines of spaces or its
    empty values at the end of a row, and gets a copy without those. It comes with the number of
    its records.
    """
    options = job.files.csv
    layout = plain.layout
    records = 0
    with (
        _naming(job, plain.path),
        open_plain(plain.text) as file,
        new_file(scratch) as (name, copy),
    ):
        # DuckDB expects the first line break that it meets, even if that is inside quotes.
        copy.write("\n")
        for text in _rows_as_typed(file, layout, options):
            job.connector.raise_if_cancelled()
            copy.write(f"{text}\n")
            records += 1
    return plain._replace(text=name), records


def _rows_as_typed(file: TextIO, layout: Layout, options: CsvOptions) -> Iterator[str]:
    """Yields each row's own text, in which an empty value still differs from a quoted one."""
    # The lines of the row at hand, their size in bytes, and the number of the line before them.
    typed: list[str] = []
    size = 0
    line = layout.lines_above

    def lines() -> Iterator[str]:
        nonlocal size
        for text in lines_of(file, layout.lines_above):
            typed.append(text)
            size += len(text.encode())
            if size > LONGEST_ROW:
                raise row_too_long(line + 1)
            yield text

    width = len(layout.columns)
    mark = layout.delimiter
    named = max((i + 1 for i, name in enumerate(layout.columns) if name), default=width)
    is_first = True
    try:
        for record in records_of(lines(), mark, options, strict=True):
            text = "".join(typed).rstrip("\r\n")
            line += len(typed)
            typed.clear()
            size = 0
            is_empty_text = width == 1 and record == [""] and text.strip()
            if is_blank(record) and not is_empty_text:
                continue
            if len(record) < named or "".join(record[width:]).strip():
                raise Unclear(
                    f"line {line} has {len(record)} value(s), and the first has {width}; "
                    "if the file is whole, set delimiter, quote, skip_rows or skip_footer"
                )
            if width == 1 and layout.has_header and not is_first and layout.is_header(record):
                raise Unclear(
                    f"line {line} is a value or the header again; "
                    "if it is a value, set header: false and skip_rows: 1"
                )
            is_first = False
            surplus = len(record) - width
            yield text.rsplit(mark, surplus)[0] if surplus > 0 else text + mark * -surplus
    except csv.Error as error:
        raise Unclear(
            f"a quote is left open or misplaced from line {line + 1} on ({error}); "
            "if the file is whole, set quote or escape"
        ) from None


@contextmanager
def _naming(job: Job, path: str) -> Iterator[None]:
    try:
        with naming(job, path):
            yield
    except (Unclear, csv.Error) as error:
        raise CountError(f"{path}: {error}") from None


def _last_lines(path: str, number: int) -> tuple[int, str]:
    """Gives the offset and the text of the first of a file's last lines that are not blank."""
    with open(path, "rb") as file:
        offset = file.seek(0, os.SEEK_END)
        file.seek(max(0, offset - TAIL))
        lines = file.read().splitlines(keepends=True)
    line = b""
    while lines and number:
        line = lines.pop()
        offset -= len(line)
        if line.strip(b' \t\r\n,;|"'):
            number -= 1
    return offset, line.decode(errors="replace")
