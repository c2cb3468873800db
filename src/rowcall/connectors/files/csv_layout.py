"""How a CSV file is laid out, from its first lines. What is in doubt is an error, never a guess.

DuckDB's own sniffer takes a title for the header.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple, TextIO

from rowcall.config.file_settings import CsvOptions

Record = list[str]
DELIMITERS = ",;\t|"
SAMPLE_LINES = 200
LONGEST_ROW = 16_000_000
BOM = "\ufeff"
# A joined file's header may bring its BOM, behind which a quote is not seen as one.
AROUND_A_NAME = f' \t\r\n\u00a0"{BOM}'
NUMBER_OR_DATE = re.compile(r"\s*[-+]?\d[\d.,/: T+Z-]*")
YEAR = re.compile(r"\s*(19|20)\d\d\s*")
NAME = re.compile(r"\s*[^\W\d][\w .()%#-]*|\D*")
NULL_WORD = re.compile(
    r"[-\s?.#\\]*(null|none|nil|n/?a|nan|nat|n|unknown|missing)?\s*", re.IGNORECASE
)
TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe)\b", re.IGNORECASE)
TITLE_REMEDY = "set skip_rows to the number of lines above the header"


class Layout(NamedTuple):
    delimiter: str
    # Of a title, of Excel's sep= and of empty rows.
    lines_above: int
    has_header: bool
    columns: tuple[str, ...]
    first_rows: Sequence[Record]
    # Whether its writer puts spaces around values, as the header shows.
    is_padded: bool = False

    def is_header(self, record: Record) -> bool:
        return tuple(value.strip(AROUND_A_NAME) for value in record) == self.columns


class Unclear(Exception):
    """The file's layout is in doubt. Whoever has opened it adds its name to the message."""


def layout_of(file: TextIO, options: CsvOptions) -> Layout | None:
    """Works out the delimiter and the header. An empty file has no layout."""
    # A sample has at most twice the longest row, and rowcall's own refusal of that names the line.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    rest = lines_of(file)
    above = sum(1 for _ in islice(rest, options.skip_rows or 0))
    delimiter = options.delimiter
    for first in rest:
        # Excel's own way to name the delimiter.
        if named := re.fullmatch(r'"?sep=(.)"?\s*', first, re.IGNORECASE):
            delimiter = delimiter or named[1]
        elif first.strip(f" \r\n{delimiter or DELIMITERS}"):
            break
        above += 1
    else:
        return None
    lines = [first]
    while not _is_a_full_sample(lines) and (line := next(rest, None)):
        lines.append(line)
    _refuse_other_formats(lines, options)
    delimiter = delimiter or _delimiter(lines, options)
    sample = _sample(lines, delimiter, options)
    if not sample:
        raise Unclear(f"it starts with empty rows only; {TITLE_REMEDY}")
    if options.header is False:
        columns = tuple(f"column{number}" for number in range(1, len(sample[0]) + 1))
        return Layout(delimiter, above, False, columns, sample)
    _refuse_doubtful_header(sample, options)
    as_typed = next(records_of(lines, delimiter, options, skipinitialspace=False))
    is_padded = any(name != name.strip() for name in as_typed)
    columns = tuple(name.strip(AROUND_A_NAME) for name in sample[0])
    return Layout(delimiter, above, True, columns, sample[1:], is_padded)


def _is_a_full_sample(lines: Sequence[str]) -> bool:
    return len(lines) == SAMPLE_LINES or sum(map(len, lines)) > LONGEST_ROW


def lines_of(file: TextIO, lines_above: int = 0) -> Iterator[str]:
    """Yields a file's lines, and refuses one that is too long before it has read all of it."""
    lines = iter(partial(file.readline, LONGEST_ROW + 1), "")
    for number, line in enumerate(lines, start=lines_above + 1):
        if len(line) > LONGEST_ROW:
            raise row_too_long(number)
        yield line


def row_too_long(line: int) -> Unclear:
    return Unclear(
        f"the row at line {line} is longer than {LONGEST_ROW // 10**6} MB; if a quote is left open "
        "there, set quote or escape, or else export it without its long values"
    )


def records_of(
    lines: Iterable[str], delimiter: str, options: CsvOptions, **more: Any
) -> Iterator[Record]:
    """Splits lines as DuckDB does, which sees a quote behind a space too."""
    dialect: dict[str, Any] = {
        "delimiter": delimiter,
        "quotechar": options.quote or None,
        "quoting": csv.QUOTE_MINIMAL if options.quote else csv.QUOTE_NONE,
        "escapechar": None if options.escape == options.quote else options.escape,
        "skipinitialspace": delimiter != " ",
    }
    return csv.reader(lines, **dialect | more)


def _refuse_other_formats(lines: Sequence[str], options: CsvOptions) -> None:
    start = "".join(lines[:5]).lstrip()
    if "\0" in start:
        raise Unclear("it has NUL characters; if it is UTF-16 text, set encoding: utf-16-le")
    if not options.delimiter and re.match(r'\[?\s*\{\s*"|<[?!\w]', start):
        raise Unclear("it looks like JSON, XML or HTML; if it is CSV, set delimiter")


def _sample(lines: Sequence[str], delimiter: str, options: CsvOptions) -> list[Record]:
    records = [record for record in records_of(lines, delimiter, options) if not is_blank(record)]
    # The last record may go on beyond the sample.
    return records[:-1] if _is_a_full_sample(lines) and len(records) > 1 else records


def is_blank(record: Record) -> bool:
    """Tells an empty row, which spreadsheets save as delimiters."""
    return not "".join(record).strip()


def _delimiter(lines: Sequence[str], options: CsvOptions) -> str:
    """Chooses the one mark that splits every line alike, or else splits the first line most."""
    widths = {mark: list(map(len, _sample(lines, mark, options))) or [1] for mark in DELIMITERS}
    in_header = [mark for mark in DELIMITERS if widths[mark][0] > 1]
    fitting = [mark for mark in in_header if len(set(widths[mark])) == 1]
    if len(fitting) > 1:
        raise Unclear(f"both {fitting[0]!r} and {fitting[1]!r} could split it; set delimiter")
    if in_header:
        return (fitting or sorted(in_header, key=lambda mark: -widths[mark][0]))[0]
    if options.skip_rows is None:
        _refuse_title_over_columns(lines, widths)
    return ","


def _refuse_title_over_columns(lines: Sequence[str], widths: dict[str, list[int]]) -> None:
    """Refuses a first line of one value if it looks like a title, and not a column's name."""
    remedy = f"{TITLE_REMEDY}, or to 0 if the file has one column"
    for mark, (_, *rest) in widths.items():
        for _, times in Counter(width for width in rest if width > 1).most_common(1):
            if times == len(rest) or (times > 1 and 2 * times >= len(rest)):
                raise Unclear(f"the first line has no {mark!r}, but later ones do; {remedy}")
    blanks = [not line.strip() for line in "".join(lines).strip().splitlines()]
    if blanks[1:4] == [True, False, False]:
        raise Unclear(f"the first line stands apart, like a title; {remedy}")


def _refuse_doubtful_header(sample: list[Record], options: CsvOptions) -> None:
    header, *rows = sample
    if options.header is None and _holds_values(header, rows):
        raise Unclear(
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
        raise Unclear(f"the first line looks like a title; {TITLE_REMEDY}, or to 0 if it is none")
    if _starts_with_names(rows):
        raise Unclear(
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
    """Tells whether the first row looks like a second header: words above a column of numbers.

    A word with a digit in it, such as the postcode EC1A, is a code like those below it.
    """
    if len(rows) < 2 or not all(map(NAME.fullmatch, rows[0])):
        return False
    return any(
        _holds_numbers(rows[1:], index)
        and not (NULL_WORD.fullmatch(word) or re.search(r"\d", word))
        for index, word in enumerate(rows[0])
    )


def _holds_numbers(rows: Sequence[Record], index: int) -> bool:
    return bool(rows) and all(NUMBER_OR_DATE.fullmatch(row[index]) for row in rows)


def refuse_a_total(line: str, layout: Layout, options: CsvOptions) -> None:
    """Refuses a last line that starts with such a word and is unlike the rows above it.

    The word alone says little, since Total is a company too.
    """
    last = next(records_of([line], layout.delimiter, options), [])
    rows = [row for row in layout.first_rows if row != last and len(row) == len(last)]
    # With an odd number of quotes, it is the end of a value of several lines.
    if not rows or is_blank(last) or line.count('"') % 2 or layout.is_header(last):
        return
    label = next((index for index, value in enumerate(last) if value.strip()), 0)
    gaps = [index for index, value in enumerate(last) if not value.strip()]
    has_odd_gaps = any(all(row[gap] for row in rows) for gap in gaps)
    # As in "Total:" or "Total for 3 days", and not in "Total Energies".
    is_no_name = re.fullmatch(r"\W*|.*\d.*", TOTAL.sub("", last[label]))
    is_largest = any(_is_above_all(value, [row[i] for row in rows]) for i, value in enumerate(last))
    is_odd = _holds_numbers(rows, label) or (has_odd_gaps and (is_no_name or is_largest))
    if TOTAL.match(last[label]) and is_odd:
        raise Unclear("the last line looks like a total; set skip_footer: 1, or 0 if it is a row")


def _is_above_all(value: str, others: Sequence[str]) -> bool:
    """Tells whether a number could be the sum of others, however its digits are grouped."""
    if not all(map(NUMBER_OR_DATE.fullmatch, (value, *others))):
        return False
    own, *rest = (
        Decimal(re.sub(r"\D", "", re.sub(r"[.,]\d\d?\s*$", "", n))) for n in (value, *others)
    )
    return own >= max(rest)
