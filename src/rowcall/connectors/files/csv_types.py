"""Gives a CSV column the first type that all of its values fit, or else leaves it text."""

import re

from rowcall.config.settings import Side
from rowcall.connectors.connector import Connector
from rowcall.core.names import is_among
from rowcall.errors import CountError

# A number with a leading zero, such as 007, stays text.
WHOLE = {"BIGINT": "-?(0|[1-9][0-9]{0,17})", "BOOLEAN": "(?i)true|false"}
FRACTIONAL = {
    "DECIMAL": "[-+]?(0|[1-9][0-9]{0,19})?([.][0-9]{0,18})?",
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


def typed(connector: Connector, side: Side, source: str, column: str, name: str) -> str:
    """Writes the select item that gives a text column of `source` its type and its name."""
    value, alias = f"NULLIF(trim({column}), '')", connector.spelling.quote(name)
    patterns = _candidates(side, name)
    tests = [
        f"bool_and(CASE WHEN regexp_full_match({value}, '{pattern}') "
        f"THEN TRY_CAST({value} AS {'DOUBLE' if type_ == 'DECIMAL' else type_}) IS NOT NULL "
        f"ELSE {value} IS NULL END)"
        for type_, pattern in patterns.items()
    ]
    scale = f"max(length(split_part({value}, '.', 2)))"
    *fits, digits = connector.rows(f"SELECT {', '.join([*tests, scale])} FROM {source}")[0]
    if digits is None:
        return f"NULL AS {alias}"
    for type_, fit in zip(patterns, fits, strict=True):
        if fit:
            exact = f"DECIMAL(38, {digits})" if type_ == "DECIMAL" else type_
            return f"CAST({value} AS {exact}) AS {alias}"
    if is_among(name, side.sums):
        _refuse_non_numbers(connector, source, value, name)
    return f"{column} AS {alias}"


def _refuse_non_numbers(connector: Connector, source: str, value: str, name: str) -> None:
    is_number = f"regexp_full_match({value}, '{'|'.join(FRACTIONAL.values())}')"
    for (stray,) in connector.rows(f"SELECT {value} FROM {source} WHERE NOT {is_number} LIMIT 1"):
        # Only its form is shown, since no value of a row may reach the audit or an alert.
        form = re.sub(r"[^\W\d]", "x", re.sub(r"\d", "9", stray[:40]))
        raise CountError(
            f"{name} holds a value like {form!r}, which is no plain number such as 1234.5; "
            "correct the export, or take it out of sums"
        )


def _candidates(side: Side, name: str) -> dict[str, str]:
    # As a segment or a key, 1.10 is not 1.1.
    if is_among(name, (*side.by, *side.key, *side.versions_of)):
        return WHOLE
    if is_among(name, side.latest_by) or (
        is_among(name, side.date_column) and not side.date_format
    ):
        return TEMPORAL | WHOLE | FRACTIONAL
    return WHOLE | FRACTIONAL
