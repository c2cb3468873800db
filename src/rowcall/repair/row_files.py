"""Writes rows for a loader, with each value as the source has it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import Any

from rowcall.actions.key_stream import FORMULA
from rowcall.connectors.relations import Column, Kind
from rowcall.measure.equality.durations import duration_text
from rowcall.repair.dialects.base import quoted

Rows = Iterable[Sequence[Any]]
# Each writer gives the sentences that a person should read beside its file.
Writer = Callable[[Sequence[Column], Rows, Path], list[str]]
NEEDS_QUOTES = re.compile(r'[",\r\n]|^\s|\s$|^$|^\\\.$')
HAS_FORMULAS = (
    "Some values would run as formulas in a spreadsheet. They are exact, so give this file only "
    "to a loader."
)
PARQUET_TYPES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.DATE: "DATE",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.INSTANT: "TIMESTAMPTZ",
    Kind.FLOAT32: "FLOAT",
}
MOST_DIGITS = 38
MEGABYTES_FOR_PARQUET = 128
ROWS_PER_GROUP = 10_000
# DuckDB's own limit on the length of a line of JSON.
LONGEST_LINE = 2**24


def write_csv(columns: Sequence[Column], rows: Rows, path: Path) -> list[str]:
    """Leaves NULL empty and quotes empty text, as PostgreSQL's COPY reads them."""
    has_formulas = False
    with path.open("w", encoding="utf-8", newline="") as out:
        out.write(_csv_line([column.name for column in columns]))
        for row in rows:
            out.write(_csv_line(row))
            has_formulas |= any(isinstance(cell, str) and bool(FORMULA.match(cell)) for cell in row)
    return [HAS_FORMULAS] if has_formulas else []


def write_jsonl(columns: Sequence[Column], rows: Rows, path: Path) -> list[str]:
    names = [column.name for column in columns]
    with path.open("w", encoding="utf-8", newline="") as out:
        out.writelines(_json(dict(zip(names, row, strict=True))) + "\n" for row in rows)
    return []


def write_parquet(columns: Sequence[Column], rows: Rows, path: Path) -> list[str]:
    """Has DuckDB read each value's text as the type that all of a column's values fit."""
    import duckdb

    texts = path.with_suffix(".texts")
    column_types = [_ColumnType(column) for column in columns]
    longest = LONGEST_LINE
    with texts.open("w", encoding="ascii") as out:
        for row in rows:
            line = json.dumps({f"c{n}": column_types[n].note(cell) for n, cell in enumerate(row)})
            longest = max(longest, len(line) + 1)
            out.write(line + "\n")
    values = ", ".join(column_type.selected(f"c{n}") for n, column_type in enumerate(column_types))
    types = ", ".join(f"c{n}: 'VARCHAR'" for n in range(len(columns)))
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "memory_limit": f"{MEGABYTES_FOR_PARQUET + 8 * longest // 2**20}MB",
        "threads": 1,
        "temp_directory": str(path.parent),
    }
    with duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false")
        lines = (
            f"read_json({quoted(str(texts))}, format = 'newline_delimited', columns = {{{types}}},"
            f" maximum_object_size = {longest})"
        )
        options = f"FORMAT parquet, ROW_GROUP_SIZE {ROWS_PER_GROUP}"
        output = quoted(str(path))
        database.execute(f"COPY (SELECT {values} FROM {lines}) TO {output} ({options})")
    return []


class _ColumnType:
    """What a column's values have been so far, which decides its type in Parquet."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._types: set[type] = set()
        self._whole_digits = 1
        self._scale = (column.scale or 0) if column.kind is Kind.DECIMAL else 0
        self._fits_64_bits = True
        self._fits_its_kind = column.kind in PARQUET_TYPES

    def note(self, value: Any) -> str | None:
        if value is None:
            return None
        text = _text(value)
        self._types.add(int if isinstance(value, bool) else type(value))
        if isinstance(value, int | Decimal):
            self._note_number(Decimal(value))
        self._fits_its_kind &= _fits(self._column.kind, value, text)
        return text

    def _note_number(self, number: Decimal) -> None:
        if not number.is_finite():
            self._types.add(str)
            return
        self._whole_digits = max(self._whole_digits, number.adjusted() + 1)
        self._scale = max(self._scale, -int(number.as_tuple().exponent))
        self._fits_64_bits &= -(2**63) <= number < 2**63

    def selected(self, text: str) -> str:
        name = _in_double_quotes(self._column.name)
        if self._types <= {bytes} and (self._types or self._column.holds_bytes):
            return f"unhex(substr({text}, 3)) AS {name}"
        return f"CAST({text} AS {self._type()}) AS {name}"

    def _type(self) -> str:
        kind = self._column.kind
        by_kind = {Kind.INTEGER: int, Kind.DECIMAL: Decimal, Kind.FLOAT: float}.get(kind, str)
        types = self._types or {by_kind}
        if self._fits_its_kind:
            return PARQUET_TYPES[kind]
        if types == {int} and self._fits_64_bits:
            return "BIGINT"
        if types <= {int, Decimal} and self._whole_digits + self._scale <= MOST_DIGITS:
            return f"DECIMAL({MOST_DIGITS}, {self._scale})"
        is_exact_as_a_double = int not in types or self._whole_digits <= 15
        return "DOUBLE" if types <= {int, float} and is_exact_as_a_double else "VARCHAR"


def _fits(kind: Kind, value: Any, text: str) -> bool:
    """Tells whether Parquet's type for a kind holds a value. Zero dates and nanoseconds fail."""
    if kind is Kind.BOOLEAN:
        return value in (0, 1)
    if kind is Kind.FLOAT32:
        return isinstance(value, float)
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return not re.search(r"\.\d{7}", text)


def _text(value: Any) -> str:
    if isinstance(value, bytes | bytearray | memoryview):
        return "\\x" + bytes(value).hex()
    if isinstance(value, bool | Mapping | list | tuple):
        return _json(value)
    if isinstance(value, timedelta):
        return duration_text(value)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _json(value: Any) -> str:
    """Writes a decimal with all of its digits, which the json module cannot."""
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(_text(key))}: {_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if value is None or isinstance(value, int):
        return json.dumps(value)
    if isinstance(value, float | Decimal) and isfinite(value):
        return _text(value)
    return json.dumps(value.isoformat() if isinstance(value, date | time) else _text(value))


def _csv_line(row: Sequence[Any]) -> str:
    return ",".join("" if cell is None else _csv_cell(_text(cell)) for cell in row) + "\n"


def _csv_cell(text: str) -> str:
    return _in_double_quotes(text) if NEEDS_QUOTES.search(text) else text


def _in_double_quotes(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


WRITERS: dict[str, Writer] = {"csv": write_csv, "jsonl": write_jsonl, "parquet": write_parquet}
