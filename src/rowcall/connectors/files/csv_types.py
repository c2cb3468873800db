"""Gives a CSV column the first type that all of its values fit, or else leaves it text."""

import re
from dataclasses import dataclass

from rowcall.connectors.decimal_marks import THOUSANDS, number_pattern
from rowcall.connectors.files.job import Job
from rowcall.core.names import is_among
from rowcall.errors import CountError

# A number with a leading zero, such as 007, stays text.
WHOLE = {"BIGINT": "-?(0|[1-9][0-9]{0,17})", "BOOLEAN": "(?i)true|false"}
FRACTIONAL = {
    "DECIMAL": "[-+]?((0|[1-9][0-9]{0,19})([.][0-9]{0,18})?|[.][0-9]{1,18})",
    "DOUBLE": "[-+]?(0|[1-9][0-9]*)([.][0-9]*)?([eE][-+]?[0-9]+)?",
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
# Whatever fits the pattern of these can be cast. A date such as 30 February cannot.
ALWAYS_CAST = ("BIGINT", "BOOLEAN", "DECIMAL")
# DuckDB reads a decimal of up to so many digits a hundred times as fast as a longer one.
QUICK_DIGITS = 18


@dataclass(frozen=True)
class ColumnTypes:
    job: Job
    # What follows FROM. All of its columns are text.
    source: str

    def item(self, column: str, name: str, *, is_used: bool, is_trimmed: bool) -> str:
        """Writes the select item that gives a column its type and its name."""
        side, options, spelling = self.job.side, self.job.files.csv, self.job.connector.spelling
        # Looking for a space first is several times as fast as trimming every value.
        has_spaces = f"{column} LIKE ' %' OR {column} LIKE '% '"
        bare = f"CASE WHEN {has_spaces} THEN trim({column}, ' ') ELSE {column} END"
        if options.null_values:
            is_null = f"{bare} IN ({spelling.text_list(options.null_values)})"
            column, bare = (
                f"CASE WHEN {is_null} THEN NULL ELSE {one} END" for one in (column, bare)
            )
        value = f"NULLIF({bare}, '')"
        # A quoted empty value is empty text, and only an unquoted one is NULL.
        text = f"CASE WHEN {column} = '' THEN '' ELSE {value} END" if is_trimmed else column
        # As a segment or a key, 1.10 is not 1.1.
        names_rows = self.job.wanted.names_rows(name)
        number = value if names_rows else self._as_plain_number(value)
        candidates = self._candidates(name, names_rows=names_rows) if is_used else {}
        if candidates and not self._any(f"{value} IS NOT NULL"):
            return f"NULL AS {spelling.quote(name)}"
        for kind, pattern in candidates.items():
            if typed := self._cast(number if kind in NUMBERS else value, kind, pattern):
                return f"{typed} AS {spelling.quote(name)}"
        if is_among(name, side.sums):
            self._refuse_non_numbers(value, number, name)
        return f"{text} AS {spelling.quote(name)}"

    def _candidates(self, name: str, *, names_rows: bool) -> dict[str, str]:
        side = self.job.side
        if names_rows:
            return WHOLE
        is_dated = is_among(name, side.date_column) and not side.date_format
        return (TEMPORAL if is_dated or is_among(name, side.latest_by) else {}) | WHOLE | FRACTIONAL

    def _as_plain_number(self, value: str) -> str:
        """Spells 1.234,5 as 1234.5 under `decimal_mark`, and spoils what is no number there."""
        if not (mark := self.job.files.csv.decimal_mark):
            return value
        text, apart = self.job.connector.spelling.text_literal, THOUSANDS[mark]
        plain = f"replace(regexp_replace({value}, {text(apart)}, '', 'g'), ',', '.')"
        fits = f"regexp_full_match({value}, {text(number_pattern(mark))})"
        return f"CASE WHEN {fits} THEN {plain} ELSE '?' || {value} END"

    def _cast(self, value: str, kind: str, pattern: str) -> str | None:
        """Writes the cast if every value fits. The search ends at the first that does not."""
        misfits = f"NOT regexp_full_match({value}, '{pattern}')"
        if kind not in ALWAYS_CAST:
            misfits += f" OR ({value} IS NOT NULL AND TRY_CAST({value} AS {kind}) IS NULL)"
        if self._any(misfits):
            return None
        if kind != "DECIMAL":
            return f"CAST({value} AS {kind})"
        point = "coalesce(nullif(strpos(v, '.'), 0), strlen(v) + 1)"
        ((whole, scale),) = self.job.connector.rows(
            f"SELECT max({point}) - 1, greatest(max(strlen(v) - {point}), 0) "
            f"FROM (SELECT {value} AS v FROM {self.source})"
        )
        if whole + scale <= QUICK_DIGITS:
            value = f"CAST({value} AS DECIMAL({QUICK_DIGITS}, {scale}))"
        return f"CAST({value} AS DECIMAL(38, {scale}))"

    def _any(self, test: str) -> bool:
        return bool(self.job.connector.rows(f"SELECT 1 FROM {self.source} WHERE {test} LIMIT 1"))

    def _refuse_non_numbers(self, value: str, number: str, name: str) -> None:
        is_number = f"regexp_full_match({number}, '{'|'.join(FRACTIONAL.values())}')"
        strays = f"SELECT {value} FROM {self.source} WHERE NOT {is_number} LIMIT 1"
        for (stray,) in self.job.connector.rows(strays):
            # Only its form is shown, since no value of a row may reach the audit or an alert.
            form = re.sub(r"[^\W\d]", "x", re.sub(r"\d", "9", stray[:40]))
            raise CountError(
                f"{name} holds a value like {form!r}, which is no plain number such as 1234.5; "
                "set decimal_mark or null_values, or take it out of sums"
            )
