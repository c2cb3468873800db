"""Tells by two columns' declared types what the target cannot keep of the source's values."""

import re
from dataclasses import replace
from math import inf

from rowcall.connectors.relations import EXACT_NUMBERS, FLOATS, Column, Kind
from rowcall.measure.equality.choice import Fields
from rowcall.measure.equality.numbers import DIGITS_OF_A_DOUBLE, DIGITS_OF_A_NARROW_FLOAT
from rowcall.measure.equality.times import Day, Ticking

DIGITS_OF_FLOATS = {Kind.FLOAT32: DIGITS_OF_A_NARROW_FLOAT, Kind.FLOAT: DIGITS_OF_A_DOUBLE}
# The digits of the largest integer, by how the type's name starts. Other names differ by engine.
DIGITS_OF_INTEGERS = {"tinyint": 3, "smallint": 5, "mediumint": 7, "int": 10, "bigint": 19}


def what_is_not_kept(fields: Fields) -> str | None:
    """Gives words that follow "The target's type cannot keep", or None if it is as wide."""
    ours = fields.source
    source = _as_declared(ours.column)
    target = _as_declared(fields.target.column)
    if isinstance(ours, Ticking) and ours.is_finer and ours.is_target_coarser:
        return "the time of day" if isinstance(ours, Day) else "every digit of a second"
    if target.most_characters and source.kind is Kind.TEXT:
        is_shorter = target.most_characters < (source.most_characters or inf)
        return "the longest texts" if is_shorter else None
    if not {source.kind, target.kind} <= {*EXACT_NUMBERS, *FLOATS}:
        return None
    if target.kind in FLOATS:
        return "every digit" if DIGITS_OF_FLOATS[target.kind] < _digits(source) else None
    if _scale(target) < _scale(source):
        return "every digit"
    source_whole_digits = _digits(source) - _scale(source)
    target_whole_digits = _digits(target) - _scale(target)
    is_smaller = source_whole_digits < inf and target_whole_digits < source_whole_digits
    return "the largest numbers" if is_smaller else None


def _as_declared(column: Column) -> Column:
    """SQLite keeps a DECIMAL(10, 2) as a float, but its user means what the name says."""
    is_a_decimal = re.match(r"(?i)(decimal|numeric) ?\(\d", column.type_name)
    return replace(column, kind=Kind.DECIMAL) if is_a_decimal else column


def _digits(column: Column) -> float:
    if column.kind in FLOATS:
        return DIGITS_OF_FLOATS[column.kind]
    if column.kind is Kind.INTEGER:
        named = re.match(r"([a-z]*int)(eger)?\b", column.type_name.lower())
        return DIGITS_OF_INTEGERS.get(named[1], inf) if named else inf
    declared = re.search(r"\d+", column.type_name)
    return int(declared[0]) if declared else inf


def _scale(column: Column) -> float:
    if column.kind is Kind.INTEGER:
        return 0
    return inf if column.kind in FLOATS or column.scale is None else column.scale
