"""The records of one CSV file. Where its layout is in doubt, that is an error, never a guess.

DuckDB's own reader takes a title for the header, and a cut-off gzip file for a whole one.
"""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple, TextIO

from rowcall.config.settings import CsvOptions
from rowcall.errors import CountError

Record = list[str]
DELIMITERS = ",;\t|"
SAMPLE_LINES = 200
LONGEST_VALUE = 16_000_000
NUMBER_OR_DATE = re.compile(r"\s*[-+]?\d[\d.,/: T+Z-]*")
YEAR = re.compile(r"\s*(19|20)\d\d\s*")
NAME = re.compile(r"\s*[^\W\d][\w .()%#-]*|\D*")
NULL_WORD = re.compile(
    r"[-\s?.#\\]*(null|none|nil|n/?a|nan|nat|n|unknown|missing)?\s*", re.IGNORECASE
)
TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe)\b", re.IGNORECASE)
TITLE_REMEDY = "set skip_rows to the number of lines above the header"


class Table(NamedTuple):
    # An empty file has no columns.
    columns: list[str]
    records: Iterator[Record]


class _Unclear(Exception):
    """The file's layout is in doubt. `read_csv` adds the file's name to the message."""


@contextmanager
def read_csv(path: Path, options: CsvOptions) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_VALUE))
    try:
        with _open(path, options.encoding) as file:
            yield _table(file, options)
    except UnicodeError:
        remedy = "name its encoding, as in encoding: cp1252 or encoding: utf-16"
        raise CountError(f"{path} is not {options.encoding} text; {remedy}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise CountError(f"{path} is cut off, or is no gzip file; export it again") from None
    except OSError as error:
        raise CountError(f"{path} cannot be read or copied: {error.strerror}") from None
    except _Unclear as error:
        raise CountError(f"{path}: {error}") from None


def _open(path: Path, encoding: str) -> TextIO:
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    if path.suffix.lower() in (".gz", ".gzip"):
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")


def _table(file: TextIO, options: CsvOptions) -> Table:
    """Works out the delimiter and the header from the first lines, and reads on from there."""
    skipped = sum(1 for _ in islice(file, options.skip_rows or 0))
    lines, delimiter = list(islice(file, SAMPLE_LINES)), options.delimiter
    # Excel's own way to name the delimiter.
    if lines and (named := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)):
        lines, delimiter, skipped = lines[1:], delimiter or named[1], skipped + 1
    if not any(map(str.strip, lines)) and not any(map(str.strip, file)):
        return Table([], iter(()))
    _refuse_other_formats(lines)
    delimiter = delimiter or _delimiter(lines, is_confirmed=options.skip_rows is not None)
    sample = _sample(lines, delimiter)
    if not sample:
        raise _Unclear(f"it starts with empty rows only; {TITLE_REMEDY}")
    if options.header is False:
        columns = [f"column{number}" for number in range(1, len(sample[0]) + 1)]
    else:
        _refuse_doubtful_header(sample, options)
        columns = [name.strip() for name in sample[0]]
    header = None if options.header is False else sample[0]
    return Table(columns, _records(chain(lines, file), delimiter, header, sample, skipped))


def _refuse_other_formats(lines: Sequence[str]) -> None:
    start = "".join(lines[:5]).lstrip()
    if "\0" in start:
        raise _Unclear("it has NUL characters; if it is UTF-16 text, set encoding: utf-16-le")
    if re.match(r'\[?\s*\{\s*"|<[?!\w]', start):
        raise _Unclear("it is JSON, XML or HTML; rowcall reads CSV and Parquet")


def _sample(lines: Sequence[str], delimiter: str) -> list[Record]:
    records = [record for record in csv.reader(lines, delimiter=delimiter) if not _is_blank(record)]
    # The last record may go on beyond the sample.
    return records[:-1] if len(lines) == SAMPLE_LINES and len(records) > 1 else records


def _is_blank(record: Record) -> bool:
    """Tells an empty row, which spreadsheets save as delimiters. A lone "" is a NULL instead."""
    return record != [""] and not "".join(record).strip()


def _delimiter(lines: Sequence[str], *, is_confirmed: bool) -> str:
    """Chooses the one mark that splits every line alike, or else splits the first line most."""
    widths = {mark: [len(record) for record in _sample(lines, mark)] or [1] for mark in DELIMITERS}
    in_header = [mark for mark in DELIMITERS if widths[mark][0] > 1]
    fitting = [mark for mark in in_header if len(set(widths[mark])) == 1]
    if len(fitting) > 1:
        raise _Unclear(f"both {fitting[0]!r} and {fitting[1]!r} could split it; set delimiter")
    if in_header:
        return (fitting or sorted(in_header, key=lambda mark: -widths[mark][0]))[0]
    if not is_confirmed:
        _refuse_title_over_columns(lines, widths)
    return ","


def _refuse_title_over_columns(lines: Sequence[str], widths: dict[str, list[int]]) -> None:
    """Refuses a first line of one value if it looks like a title, and not a column's name."""
    remedy = f"{TITLE_REMEDY}, or to 0 if the file has one column"
    for mark, (_, *rest) in widths.items():
        for _, times in Counter(width for width in rest if width > 1).most_common(1):
            if times == len(rest) or (times > 1 and 2 * times >= len(rest)):
                raise _Unclear(f"the first line has no {mark!r}, but later ones do; {remedy}")
    blanks = [not line.strip() for line in "".join(lines).strip().splitlines()]
    if blanks[1:4] == [True, False, False]:
        raise _Unclear(f"the first line stands apart, like a title; {remedy}")


def _refuse_doubtful_header(sample: list[Record], options: CsvOptions) -> None:
    header, *rows = sample
    if options.header is None and _holds_values(header, rows):
        raise _Unclear(
            "the first line has a number or a date, as no header does; "
            f"set header: false, or header: true if it is one, or {TITLE_REMEDY}"
        )
    if options.skip_rows is not None:
        return
    rows = [row for row in rows if len(row) == len(header)]
    # The first column may lack a name: that is how data frames save their index.
    unnamed = [index for index, name in enumerate(header) if index and not name.strip()]
    has_unnamed_values = any(row[index].strip() for row in rows for index in unnamed)
    if has_unnamed_values:
        raise _Unclear(f"the first line looks like a title; {TITLE_REMEDY}, or to 0 if it is none")
    if _starts_with_names(rows):
        raise _Unclear(
            f"the second line looks like a header or units; {TITLE_REMEDY}, "
            "or to 0 if that line is a record"
        )


def _holds_values(header: Record, rows: Sequence[Record]) -> bool:
    """Tells whether the first line is a record, because it has numbers or dates.

    Consecutive years are names, unless the next line has years in their place too.
    """
    numbers = {index: name for index, name in enumerate(header) if NUMBER_OR_DATE.fullmatch(name)}
    if len(numbers) < 2 or not all(map(YEAR.fullmatch, numbers.values())):
        return bool(numbers)
    steps = {int(right) - int(left) for left, right in pairwise(numbers.values())}
    below = [value for row in rows[:1] for index, value in enumerate(row) if index in numbers]
    return steps not in ({1}, {-1}) or all(map(YEAR.fullmatch, below))


def _starts_with_names(rows: Sequence[Record]) -> bool:
    """Tells whether the first row looks like a second header: words above a column of numbers."""
    if len(rows) < 2 or not all(map(NAME.fullmatch, rows[0])):
        return False
    return any(
        _holds_numbers(rows[1:], index) and not NULL_WORD.fullmatch(word)
        for index, word in enumerate(rows[0])
    )


def _holds_numbers(rows: Sequence[Record], index: int) -> bool:
    return bool(rows) and all(NUMBER_OR_DATE.fullmatch(row[index]) for row in rows)


def _records(
    lines: Iterator[str], delimiter: str, header: Record | None, sample: list[Record], skipped: int
) -> Iterator[Record]:
    """Yields the records without blank lines and repeated headers, and refuses a ragged one."""
    reader, width = csv.reader(lines, delimiter=delimiter, strict=True), len(sample[0])
    named = max((i + 1 for i, name in enumerate(header or ()) if name.strip()), default=width)
    # Files that were joined end to end repeat their header.
    headers = [header, ["\ufeff" + header[0], *header[1:]]] if header else []
    last, is_below_header = [""], False
    try:
        for record in reader:
            if (not record or not record[0].strip()) and _is_blank(record):
                continue
            if len(record) != width and (len(record) < named or "".join(record[width:]).strip()):
                raise _Unclear(
                    f"line {skipped + reader.line_num} has {len(record)} value(s), and the first "
                    f"has {width}; if the file is whole, set delimiter or skip_rows"
                )
            if record not in headers:
                last = record
                yield record
            elif width == 1 and is_below_header:
                raise _Unclear(
                    f"line {skipped + reader.line_num} is a value or the header again; "
                    "if it is a value, set header: false and skip_rows: 1"
                )
            is_below_header = True
    except csv.Error as error:
        line = skipped + reader.line_num
        raise _Unclear(f"a quote is left open or misplaced by line {line} ({error})") from None
    if _is_total(last, [row for row in sample[1:] if row != last and len(row) == len(last)]):
        raise _Unclear("the last line is a total, not a record; export it without")


def _is_total(last: Record, rows: Sequence[Record]) -> bool:
    """Tells whether the last line is a total.

    It must start with such a word and be unlike the rows above, since Total is a company too.
    """
    label = next((index for index, value in enumerate(last) if value.strip()), 0)
    if not rows or not TOTAL.match(last[label]):
        return False
    gaps = [index for index, value in enumerate(last) if not value.strip()]
    return _holds_numbers(rows, label) or any(all(row[gap] for row in rows) for gap in gaps)
