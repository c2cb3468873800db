"""Chooses the fields for a pair of columns, by what their types hold."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

from rowcall.config.columns import Within
from rowcall.connectors.relations import FLOATS, TEMPORAL, Kind
from rowcall.errors import CountError
from rowcall.measure.equality import binary, durations, nested, numbers, printed, texts, times
from rowcall.measure.equality.elements import Elements
from rowcall.measure.equality.ends import End, Family
from rowcall.measure.equality.field import Field
from rowcall.measure.sides.dates import EPOCH_DIGITS, Dates

JSON_IN_ORDER = ("postgresql", "jsonb"), ("mysql", "json")
# Two families that can be compared with each other, and the one as which both are then read.
READ_AS = {
    frozenset({Family.NUMBER, Family.BOOLEAN}): Family.NUMBER,
    frozenset({Family.UUID, Family.BYTES}): Family.UUID,
    frozenset({Family.POINT, Family.BYTES}): Family.POINT,
    frozenset({Family.POINT, Family.JSON}): Family.POINT,
}
PRINTED = {
    Family.ADDRESS: printed.Address,
    Family.RANGE: printed.Range,
    Family.POINT: printed.Point,
    Family.OTHER: printed.Printed,
}


class Fields(NamedTuple):
    source: Field
    target: Field
    # If their types do not fit, they are compared as text, which may differ for equal values.
    are_comparable: bool = True

    def of(self, side: int) -> Field:
        return self.target if side else self.source

    @property
    def types(self) -> str:
        ours = self.source.column.type_name
        return f"{ours} in the source and {self.target.column.type_name} in the target"


def fields_for(source: End, target: End, within: Within | None = None) -> Fields:
    ends = _readable(source, target), _readable(target, source)
    fields = _by_types(ends)
    return _with_tolerance(fields, ends, within) if within else fields


def _readable(end: End, other: End) -> End:
    """Reads money as a number, and a composite or a line's value as JSON if its partner is such."""
    if nested.is_read_as_json(end.column, other.column):
        return replace(end, column=nested.with_json_types(end.column))
    column = numbers.without_currency(end.spelling, end.column)
    is_a_record = end.family is Family.OTHER and other.family is Family.JSON
    if is_a_record and end.engine == "postgresql" and column is end.column:
        as_json = f"to_jsonb({end.spelling.value_of(column)})"
        column = replace(column, type_name="record", sql=as_json)
    return end if column is end.column else replace(end, column=column)


def _by_types(ends: Sequence[End]) -> Fields:
    if _hold_moments(ends):
        return _moments(ends)
    if _hold_bits(ends):
        return _both(binary.Bits, ends)
    typed = frozenset(end.family for end in ends) - {Family.TEXT}
    family = READ_AS.get(typed) if len(typed) > 1 else next(iter(typed), Family.TEXT)
    if family in PRINTED:
        return _printed(family, ends)
    match family:
        case Family.TEXT if any(end.column.json_sql for end in ends):
            return _both(nested.TextInALine, ends)
        case Family.TEXT | Family.BITS:
            return _both(texts.Text, ends)
        case Family.NUMBER | Family.BOOLEAN:
            return _numbers(ends)
        case Family.DURATION:
            own = {"prints_alike": _print_durations_alike(ends)}
            return _ticking(durations.Duration, ends, [own, own])
        case Family.JSON:
            return _nested(ends)
        case Family.UUID:
            return _both(binary.Uuid, ends)
        case Family.BYTES:
            return _both(binary.Bytes, ends)
    return _both(texts.Text, ends)._replace(are_comparable=False)


def _with_tolerance(fields: Fields, ends: Sequence[End], within: Within) -> Fields:
    """Where the types do not say what the columns hold, `within` says it."""
    families = {end.family for end in ends}
    is_declared_text = all(end.family is Family.TEXT and end.is_typed for end in ends)
    if within.is_of_times and isinstance(fields.source, texts.Text | numbers.Number):
        if all(end.is_known_as_time or end.sure_format or not end.is_typed for end in ends):
            fields = _moments(ends)
    elif isinstance(fields.source, texts.Text) and families <= {Family.TEXT, Family.NUMBER}:
        fields = fields if is_declared_text else _both(numbers.Number, ends)
    fits_times = isinstance(fields.source, times.Ticking)
    if not (fits_times if within.is_of_times else isinstance(fields.source, numbers.Number)):
        column = ends[0].column
        remedy = "take within out"
        if fits_times:
            remedy = "give within a unit, as in 2s or 1d"
        elif isinstance(fields.source, numbers.Number):
            remedy = "write within as in 0.01 or 1%"
        raise CountError(
            f"{column.name} is of type {column.type_name or 'text'}, which its within does not "
            f"fit; {remedy}"
        )
    return Fields(replace(fields.source, within=within), replace(fields.target, within=within))


def _hold_bits(ends: Sequence[End]) -> bool:
    """Tells whether one column has bits, and the other may spell them otherwise."""
    families = {end.family for end in ends}
    if Family.BITS in families:
        # Without a fixed width, zeros at the start count, which a number would not have.
        has_a_width = any(re.match(r"(?i)bit\(", end.column.type_name) for end in ends)
        is_spelt = has_a_width and Family.TEXT in families
        return is_spelt or bool(families & {Family.NUMBER, Family.BOOLEAN, Family.BYTES})
    # MySQL's bits are read as a number.
    has_bits = any(end.is_typed and binary.BITS.match(end.column.type_name) for end in ends)
    is_spelt = Family.BYTES in families or families == {Family.NUMBER, Family.TEXT}
    return has_bits and is_spelt


def _print_durations_alike(ends: Sequence[End]) -> bool:
    """Every engine prints a time of day alike, but an interval in a style of its own."""
    if any(end.column.kind is not Kind.OTHER for end in ends):
        return False
    are_intervals = [end.column.type_name.lower().startswith("interval") for end in ends]
    if all(are_intervals):
        return ends[0].engine == ends[1].engine and ends[0].spelling.prints_any_type
    return not any(are_intervals)


def _printed(family: Family, ends: Sequence[End]) -> Fields:
    """Compares by value where the form is known, and else only with text or on the same engine."""
    source, target = ends
    has_text = Family.TEXT in (source.family, target.family)
    is_one_engine = source.engine == target.engine
    is_one_type = is_one_engine and source.column.type_name == target.column.type_name
    if family is Family.POINT and is_one_type and not source.spelling.prints_any_type:
        return _both(texts.Text, ends)  # MySQL's has a system of coordinates too.
    can_print = all(end.spelling.prints_any_type or end.column.kind is Kind.TEXT for end in ends)
    # Loaders keep the server's text of a type that they do not know, and respell the others.
    is_kept_as_printed = has_text and family is Family.OTHER
    goes_by_the_zone = any(end.column.type_name.startswith("tstz") for end in ends)
    prints_alike = can_print and (is_one_type or is_kept_as_printed) and not goes_by_the_zone
    fields = _both(PRINTED[family], ends, prints_alike=prints_alike)
    return fields._replace(are_comparable=family is not Family.OTHER or has_text or is_one_engine)


def _nested(ends: Sequence[End]) -> Fields:
    kind = nested.Json
    columns = [end.column for end in ends]
    has_text = any(end.family is Family.TEXT for end in ends)
    is_against_a_set = any(end.column.type_name.startswith("set") for end in ends)
    if has_text and not is_against_a_set and any(map(_is_an_array_of_postgresql, ends)):
        kind = nested.ArrayOrItsText
    elif any(nested.is_hstore(end.column) for end in ends):
        kind = nested.Hstore
    elif nested.is_read_as_json(*columns) or nested.is_read_as_json(*reversed(columns)):
        kind = nested.JsonInALine
    ours = _elements(ends)
    alike = kind is not nested.ArrayOrItsText and _print_json_alike(ends)
    shared = {"prints_alike": alike, "empty_array_is_null": any(map(_has_no_null_array, ends))}
    traits = [shared | {"elements": own} for own in (replace(ours, is_of_source=True), ours)]
    return _each(kind, ends, traits)


def _both(kind: type[Field], ends: Sequence[End], **traits: Any) -> Fields:
    return _each(kind, ends, [traits, traits])


def _each(kind: type[Field], ends: Sequence[End], traits: Sequence[dict[str, Any]]) -> Fields:
    source, target = ends
    return Fields(
        kind(source.spelling, source.column, target.column, **traits[0]),
        kind(target.spelling, target.column, source.column, **traits[1]),
    )


def _numbers(ends: Sequence[End]) -> Fields:
    columns = [end.column for end in ends]
    kinds = {column.kind for column in columns}
    families = {end.family for end in ends}
    if Kind.BOOLEAN in kinds and not kinds & {Kind.DECIMAL, *FLOATS}:
        return _both(numbers.Boolean, ends)
    are_whole = [
        column.kind is Kind.INTEGER or (column.kind is Kind.DECIMAL and column.scale == 0)
        for column in columns
    ]
    # Against whole numbers, a float is compared exactly: an id that has lost digits is another id.
    if kinds & set(FLOATS) and not kinds & {Kind.INTEGER, Kind.BOOLEAN} and not are_whole[0]:
        if ends[0].is_a_decimal and columns[1].kind in FLOATS:
            return _each(numbers.DecimalInAFloat, ends, [{"is_the_decimal": True}, {}])
        alike = kinds == {Kind.FLOAT} and all(end.spelling.prints_doubles for end in ends)
        return _both(numbers.Float, ends, prints_alike=alike)
    if any(column.type_name == "money" for column in columns) and Family.TEXT in families:
        return _both(numbers.Money, ends)
    if all(are_whole):
        return _both(numbers.Integer, ends)
    # The text 007 is not the number 7.
    if kinds == {Kind.INTEGER, Kind.TEXT}:
        return _both(texts.Text, ends)
    is_padded = kinds == {Kind.DECIMAL} and all(end.spelling.pads_decimals for end in ends)
    has_one_scale = columns[0].scale is not None and columns[0].scale == columns[1].scale
    return _both(numbers.PaddedDecimal if is_padded and has_one_scale else numbers.Number, ends)


def _hold_moments(ends: Sequence[End]) -> bool:
    """Tells whether two columns are compared as dates or times.

    Numbers can be times only if their side has a date_format. If neither column has a time type,
    both must be a date_column or an updated_column, and differ in their format or zone.
    """
    families = [end.family for end in ends]
    may_hold = all(
        family in (Family.MOMENT, Family.TEXT) or (family is Family.NUMBER and end.date_format)
        for family, end in zip(families, ends, strict=True)
    )
    readings = {(end.date_format, end.side.stored_in) for end in ends}
    are_dates = len(readings) > 1 and all(end.is_known_as_time for end in ends)
    return may_hold and (Family.MOMENT in families or are_dates)


def _moments(ends: Sequence[End]) -> Fields:
    readers = [Dates(end.spelling, end.column, end.date_format, None, end.calendar) for end in ends]
    target = ends[1]
    is_in_a_database = target.column.kind in TEMPORAL and not target.side.files
    has_infinity = is_in_a_database and bool(target.spelling.functions.infinity)
    own = [{"dates": reader, "target_has_infinity": has_infinity} for reader in readers]
    own[0]["is_of_source"] = True
    if any(end.is_a_date for end in ends):
        known = [end.side.stored_in for end in ends]
        zones = tuple(dict.fromkeys([ends[0].calendar.zone, *filter(None, known), UTC]))
        zones = zones if any(map(_unless_utc, zones)) else (UTC,)
        traits = {"zones": zones, "tick": times.DAY, "is_target_coarser": target.is_a_date}
        is_finer = target.is_a_date and not ends[0].is_a_date
        return _each(times.Day, ends, [traits | own[0] | {"is_finer": is_finer}, traits | own[1]])
    ours, theirs = _zones(ends)
    own[0] |= {"zone": ours, "other_zone": theirs}
    own[1] |= {"zone": theirs, "other_zone": ours}
    return _ticking(times.Moment, ends, own)


def _zones(ends: Sequence[End]) -> Sequence[tzinfo | None]:
    """Gives the zone of each side's wall times. None means UTC, or that no conversion is needed.

    A side without stored_in is taken to have the other side's zone, unless its date column is
    already read as UTC.
    """

    def own(end: End) -> tzinfo | None:
        if end.column.kind is Kind.INSTANT or end.sure_format in EPOCH_DIGITS:
            return UTC
        return end.side.stored_in or (UTC if end.dates and end.dates.depends_on_zone else None)

    ours, theirs = map(own, ends)
    zones = [_unless_utc(ours or theirs), _unless_utc(theirs or ours)]
    are_walls = all(end.column.kind is Kind.TIMESTAMP for end in ends)
    return [None, None] if are_walls and zones[0] == zones[1] else zones


def _unless_utc(zone: tzinfo | None) -> tzinfo | None:
    return None if zone is None or str(zone) in ("UTC", "Etc/UTC") else zone


def _ticking(kind: type[Field], ends: Sequence[End], own: Sequence[dict[str, Any]]) -> Fields:
    source_tick, target_tick = map(_tick, ends)
    coarser = ends[1] if target_tick > source_tick else ends[0]
    # Below a microsecond only the source can be finer, since a copy gains no digits.
    is_source_finer = source_tick < target_tick and target_tick >= 1
    is_target_finer = target_tick < source_tick and source_tick > 1
    shared = {
        "tick": max(1, int(max(source_tick, target_tick))),
        "rounds": coarser.spelling.rounds_times,
        "is_target_coarser": is_source_finer,
    }
    source_traits = shared | {"is_finer": is_source_finer} | own[0]
    target_traits = shared | {"is_finer": is_target_finer} | own[1]
    return _each(kind, ends, [source_traits, target_traits])


def _tick(end: End) -> float:
    """Gives the smallest step between two of a column's times, in microseconds."""
    if end.column.type_name == "smalldatetime":
        return times.MINUTE
    nanoseconds: float = 10 ** (9 - end.digits)
    return nanoseconds / 1000


def _elements(ends: Sequence[End]) -> Elements:
    def declared(end: End) -> str:
        name = end.column.type_name.lower()
        return re.sub(r"\bfloat\b", "real", name) if end.spelling.float_is_narrow else name

    def may_have_instants(end: End) -> bool:
        is_text = re.match("text|(var|bp)?char|citext|json", end.column.type_name)
        is_nested = _is_an_array_of_postgresql(end) or end.column.type_name == "record"
        return is_nested and not is_text

    source, target = map(declared, ends)
    return Elements(source, target, has_printed_instants=any(map(may_have_instants, ends)))


def _has_no_null_array(end: End) -> bool:
    return end.spelling.null_arrays_are_empty and end.column.type_name.lower().startswith("array")


def _is_an_array_of_postgresql(end: End) -> bool:
    return end.engine == "postgresql" and end.column.type_name.endswith("[]")


def _print_json_alike(ends: Sequence[End]) -> bool:
    """Tells whether both sides probably print equal JSON as the same text.

    PostgreSQL's jsonb and MySQL's JSON print one form, and a copy of plain text is that text.
    """
    types = [(end.engine, end.column.type_name.lower()) for end in ends]
    are_sorted = [own in JSON_IN_ORDER for own in types]
    are_texts = [
        (end.column.kind is Kind.TEXT and not name.startswith("set"))
        or (name == "json" and end.spelling.prints_any_type)
        for end, (_, name) in zip(ends, types, strict=True)
    ]
    is_one_type = types[0] == types[1] and ends[0].spelling.prints_any_type
    is_empty_null = any(end.column.empty_is_null for end in ends)
    return not is_empty_null and (all(are_sorted) or all(are_texts) or is_one_type)
