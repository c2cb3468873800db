"""Writes the statement that a person can paste to see the rows with some keys."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from itertools import groupby
from math import isfinite

import sqlalchemy as sa

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Spelling
from rowcall.measure.equality.field import Field, as_text
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span


def rows_sql(dataset: Dataset, span: Span | None, stored: Sequence[Row]) -> str:
    assert dataset.key
    spelling = dataset.spelling
    dates = dataset.dates
    parts = dataset.key.parts
    names = [spelling.value_of(part.column) for part in parts]
    literals = [
        [_literal(spelling, part, value) for part, value in zip(parts, key, strict=True)]
        for key in stored
    ]
    if len(names) == 1 and ["NULL"] not in literals:
        tests = [f"{names[0]} IN ({', '.join(literal for (literal,) in literals)})"]
    else:
        rows = (" AND ".join(map(_equals, names, row)) for row in literals)
        tests = ["(" + "\n    OR ".join(f"({row})" for row in rows) + ")"]
    if dates and span and dates.is_ordered and not dataset.relation.day_column:
        low, high = dates.bounds(span)
        name = spelling.quote(dates.column.name)
        tests.append(f"{name} >= {low} AND {name} < {high}")
    elif dates and (guard := spelling.partition_filter(dates.column)) is not None:
        tests.append(f"({spelling.sql_of(guard)})")
    if dataset.filters:
        statement = spelling.render(sa.select(1).where(*dataset.filters))
        tests.append(f"({statement.partition('WHERE ')[2]})")
    where = "\n  AND ".join(tests)
    table = dataset.relation.sql_for_people or dataset.relation.sql
    return f"SELECT * FROM {table}\nWHERE {where};"


def _equals(name: str, literal: str) -> str:
    return f"{name} IS NULL" if literal == "NULL" else f"{name} = {literal}"


def _literal(spelling: Spelling, part: Field, value: object) -> str:
    if value is None:
        return "NULL"
    text = as_text(value)
    if isinstance(value, bytes | bytearray) and part.column.holds_bytes:
        return spelling.bytes_literal(value.hex())
    if isinstance(value, date):
        return spelling.time_literal(value, part.column)
    # Where no type says that a value is a number, a text would not equal it.
    is_a_bare_float = isinstance(value, float) and isfinite(value) and not spelling.enforces_types
    if is_a_bare_float or isinstance(value, int | Decimal):
        return text
    return _text_literal(spelling, text)


def _text_literal(spelling: Spelling, text: str) -> str:
    """Spells by its code each character that would not survive a terminal or a paste."""
    sql = spelling.functions
    parts = []
    for is_printable, run in groupby(text, str.isprintable):
        if is_printable:
            parts.append(spelling.text_literal("".join(run)))
        else:
            parts += [sql.character.format(code=ord(c), utf8=c.encode().hex()) for c in run]
    if len(parts) > 1:
        return sql.glued(*parts)
    return parts[0] if parts else spelling.text_literal("")
