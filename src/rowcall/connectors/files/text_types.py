"""Gives a column of CSV or JSON Lines the first type that all of its values fit, if any does."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from rowcall.connectors.files.job import Job
from rowcall.core.names import is_among
from rowcall.errors import CountError

# A number with a leading zero, such as 007, stays text.
WHOLE = {"BIGINT": "-?(0|[1-9][0-9]{0,17})", "BOOLEAN": "(?i)true|false"}
FRACTIONAL = {
    "DECIMAL": "[-+]?((0|[1-9][0-9]{0,37})([.][0-9]{0,38})?|[.][0-9]{1,38})",
    "DOUBLE": "[-+]?(0|[1-9][0-9]*)([.][0-9]*)?([eE][-+]?[0-9]+)?",
}
# But a column in `sums` is known to hold numbers, which an export may pad with zeros.
SUMMED = {
    "DECIMAL": "[-+]?([0-9]{1,38}([.][0-9]{0,38})?|[.][0-9]{1,38})",
    "DOUBLE": "[-+]?[0-9]+([.][0-9]*)?([eE][-+]?[0-9]+)?",
}
ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_TIME = ISO_DAY + "[T ]([01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?"
# DuckDB counts these in bounded memory; dates in text are parsed here, row by row.
TEMPORAL = {
    "DATE": ISO_DAY,
    "TIMESTAMP": ISO_TIME,
    "TIMESTAMPTZ": ISO_TIME + "(Z|[-+][0-9]{2}(:?[0-9]{2})?)",
}
NUMBERS = ("BIGINT", *FRACTIONAL)
# Whatever fits the pattern of these can be cast.
ALWAYS_CAST = ("BIGINT", "BOOLEAN")
# DuckDB reads a decimal of up to so many digits a hundred times as fast as a longer one.
QUICK_DIGITS = 18
MOST_DIGITS = 38
FIRST_ROWS = 2048
EXACT = {"BIGINT": WHOLE["BIGINT"], "DECIMAL": FRACTIONAL["DECIMAL"]}


class _Forms(NamedTuple):
    """The SQL of a column as it is, without its spaces, and spelt as a plain number."""

    column: str
    value: str
    number: str


@dataclass(frozen=True)
class ColumnTypes:
    job: Job
    # What follows FROM. All of its columns are text.
    source: str

    def csv_item(self, column: str, name: str, *, is_used: bool, is_trimmed: bool) -> str:
        """Writes the select item that gives a column its type and its name."""
        options = self.job.files.csv
        spelling = self.job.spelling
        # Looking first is several times as fast as trimming every value. What is empty, or starts
        # with a space, sorts before the exclamation mark.
        is_odd = f"{column} < '!' OR {column} LIKE '% '"
        trimmed = f"trim({column}, ' ')"
        value = f"CASE WHEN {is_odd} THEN NULLIF({trimmed}, '') ELSE {column} END"
        if options.null_values:
            bare = f"CASE WHEN {is_odd} THEN {trimmed} ELSE {column} END"
            is_null = f"{bare} IN ({spelling.text_list(options.null_values)})"
            column, value = (
                f"CASE WHEN {is_null} THEN NULL ELSE {form} END" for form in (column, value)
            )
        # A quoted empty value is empty text, and only an unquoted one is NULL.
        text = f"CASE WHEN {column} = '' THEN '' ELSE {value} END" if is_trimmed else column
        # As a segment or a key, 1.10 is not 1.1.
        mark = None if self.job.wanted.names_rows(name) else options.decimal_mark
        number = spelling.as_plain_number(value, mark)
        typed = self._typed(
            name, _Forms(column, value, number), self._candidates(name) if is_used else {}
        )
        return f"{typed or text} AS {spelling.quote(name)}"

    def json_item(self, column: str, name: str, *, is_used: bool, has_numbers: bool) -> str:
        """Does as `csv_item`. A string that is only compared stays one, whatever it looks like."""
        candidates = EXACT if has_numbers else {}
        if is_used:
            candidates = self._candidates(name)
        typed = self._typed(name, _Forms(column, column, column), candidates)
        if not typed and self._is_nested(column) and not self.job.wanted.names_rows(name):
            typed = f"CAST({column} AS JSON)"
        return f"{typed or column} AS {self.job.spelling.quote(name)}"

    def _is_nested(self, column: str) -> bool:
        is_nested = f"{column}[1] IN ('{{', '[') AND json_valid({column})"
        return not self._any(f"NOT ({is_nested})") and self._any(f"{column} IS NOT NULL")

    def _typed(self, name: str, forms: _Forms, candidates: dict[str, str]) -> str | None:
        column, value, number = forms
        if candidates and not self._any(f"{value} IS NOT NULL"):
            return "NULL"
        for kind, pattern in candidates.items():
            if kind in TEMPORAL:
                typed = self._as_time(column, value, kind, pattern)
            elif kind == "DECIMAL":
                typed = self._as_decimal(number, pattern)
            else:
                typed = self._cast(number if kind in NUMBERS else value, kind, pattern)
            if typed:
                return typed
        if is_among(name, self.job.side.sums):
            self._refuse_non_numbers(value, number, name)
        return None

    def _candidates(self, name: str) -> dict[str, str]:
        side = self.job.side
        if self.job.wanted.names_rows(name):
            return WHOLE
        if is_among(name, side.sums):
            return WHOLE | SUMMED
        is_dated = is_among(name, side.date_column) and not side.date_format
        return (TEMPORAL if is_dated or is_among(name, side.latest_by) else {}) | WHOLE | FRACTIONAL

    def _as_time(self, column: str, value: str, kind: str, pattern: str) -> str | None:
        """Does as `_cast`. `column` is the value untrimmed, which is quicker to look at."""
        time = f"coalesce(TRY_CAST({column} AS {kind}), TRY_CAST({value} AS {kind}))"
        misfits = f"NOT regexp_full_match({value}, '{pattern}')"
        misfits += f" OR ({value} IS NOT NULL AND {time} IS NULL)"
        if kind == "TIMESTAMP":
            # The usual form is known without the pattern, which costs twice as much as the cast.
            is_usual = f"{column} LIKE '____-__-_____:__:__' AND NOT suffix({column}, '24:00:00')"
            misfits = f"CASE WHEN {is_usual} THEN {time} IS NULL ELSE {misfits} END"
        if self._any(misfits):
            return None
        # DuckDB would repeat a plain cast for each test of the date. It copies no error().
        return f"coalesce({time}, CASE WHEN {value} IS NOT NULL THEN error('no date') END)"

    def _cast(self, value: str, kind: str, pattern: str) -> str | None:
        """Writes the cast if every value fits. The search ends at the first that does not."""
        misfits = f"NOT regexp_full_match({value}, '{pattern}')"
        if kind not in ALWAYS_CAST:
            misfits += f" OR ({value} IS NOT NULL AND TRY_CAST({value} AS {kind}) IS NULL)"
        return None if self._any(misfits) else f"CAST({value} AS {kind})"

    def _as_decimal(self, value: str, pattern: str) -> str | None:
        """Does as `_cast`. The first rows mostly show the scale, which spares a pass for that."""
        _, scale = self._digits(value, f"(FROM {self.source} LIMIT {FIRST_ROWS})")
        whole = QUICK_DIGITS - scale
        usual = f"-?(0|[1-9][0-9]{{0,{whole - 1}}})([.][0-9]{{0,{scale}}})?"
        if whole < 1 or self._any(f"NOT regexp_full_match({value}, '{usual}')"):
            if self._any(f"NOT regexp_full_match({value}, '{pattern}')"):
                return None
            whole, scale = self._digits(value, self.source)
        if whole + scale > MOST_DIGITS:
            return None
        if whole + scale <= QUICK_DIGITS:
            number = f"CAST({value} AS DECIMAL({QUICK_DIGITS}, {scale}))"
        else:
            number = _long_decimal(value, scale)
        return f"CAST({number} AS DECIMAL({MOST_DIGITS}, {scale}))"

    def _digits(self, value: str, source: str) -> tuple[int, int]:
        """Gives the most digits that a value has before its point, and after it."""
        point = "coalesce(nullif(strpos(v, '.'), 0), strlen(v) + 1)"
        ((whole, scale),) = self.job.connector.rows(
            f"SELECT max({point} - 1 - CAST(v < '.' AS INT)), greatest(max(strlen(v) - {point}), 0)"
            f" FROM (SELECT {value} AS v FROM {source})"
        )
        return whole, scale

    def _any(self, test: str) -> bool:
        return bool(self.job.connector.rows(f"SELECT 1 FROM {self.source} WHERE {test} LIMIT 1"))

    def _refuse_non_numbers(self, value: str, number: str, name: str) -> None:
        is_number = f"regexp_full_match({number}, '{'|'.join(SUMMED.values())}')"
        strays = f"SELECT {value} FROM {self.source} WHERE NOT {is_number} LIMIT 1"
        for (stray,) in self.job.connector.rows(strays):
            # Only its form is shown, since no value of a row may reach the audit or an alert.
            form = re.sub(r"[^\W\d]", "x", re.sub(r"\d", "9", stray[:40]))
            raise CountError(
                f"{name} holds a value like {form!r}, which is no plain number such as 1234.5; "
                "set decimal_mark or null_values, or take it out of sums"
            )


def _long_decimal(text: str, scale: int) -> str:
    """Reads the digits as one integer and moves its point, which spares DuckDB's slow cast."""
    digits = f"split_part({text}, '.', 1) || rpad(split_part({text}, '.', 2), {scale}, '0')"
    steps = f"CAST(CAST({digits} AS HUGEINT) AS DECIMAL({MOST_DIGITS}, 0))"
    step = f"CAST('{Decimal(1).scaleb(-scale):f}' AS DECIMAL({MOST_DIGITS}, {scale}))"
    return f"{steps} * {step}"
