"""Gives the segments of two sides the same names wherever their values are equal."""

from collections.abc import Mapping, Sequence

from rowcall.core.model.measures import Measures
from rowcall.core.model.results import UNSPLIT, Segment
from rowcall.measure.counting.tally import Values, add_to
from rowcall.measure.equality.field import Field, Plain

BySegment = dict[Segment, Measures]
Forms = tuple[Plain, ...]


def named_segments(
    by: Sequence[Field], source: Mapping[Values, Measures], target: Mapping[Values, Measures]
) -> tuple[BySegment, BySegment]:
    """Names both sides' segments by the source's columns."""
    if not by:
        return _unsplit(source), _unsplit(target)
    our_names = []
    their_names = []
    for place, field in enumerate(by):
        ours = {values[place] for values in source}
        theirs = {values[place] for values in target}
        our_forms = _forms_taken(ours, {forms[0] for forms in theirs})
        their_forms = _forms_taken(theirs, {forms[0] for forms in ours})
        our_names.append(_nearest(field, our_forms, their_forms) if field.within else our_forms)
        their_names.append(their_forms)
    return _named(by, source, our_names), _named(by, target, their_names)


def _unsplit(side: Mapping[Values, Measures]) -> BySegment:
    return {UNSPLIT: side[()]} if side else {}


def _named(
    by: Sequence[Field], own: Mapping[Values, Measures], names: Sequence[Mapping[Forms, Plain]]
) -> BySegment:
    named: BySegment = {}
    for values, measures in own.items():
        parts = zip(by, names, values, strict=True)
        segment = tuple(
            (field.column.name, field.label(taken[forms])) for field, taken, forms in parts
        )
        add_to(named, segment, measures)
    return named


def _forms_taken(own: set[Forms], there: set[Plain]) -> dict[Forms, Plain]:
    """Chooses for each segment value the one of its forms that the other side has.

    It prefers the way of copying, such as rounding or cutting, that fits most of the values.
    """
    ways = range(max(map(len, own), default=1))
    best = max(ways, key=lambda way: len(there & {forms[way % len(forms)] for forms in own}))
    return {
        forms: next(filter(there.__contains__, (forms[best % len(forms)], *forms)), forms[0])
        for forms in own
    }


def _nearest(
    field: Field, ours: Mapping[Forms, Plain], theirs: Mapping[Forms, Plain]
) -> dict[Forms, Plain]:
    """Puts each of the source's values that the target lacks with the nearest one in its reach."""
    there = set(theirs.values())
    placed = [(at, name) for forms, name in theirs.items() for at in field.positions(forms)]

    def nearest(forms: Forms, name: Plain) -> Plain:
        reach = None if name in there else field.reach(forms)
        if not reach:
            return name
        middle = (reach[0] + reach[1]) / 2
        near = [(abs(at - middle), at, other) for at, other in placed if reach[0] <= at <= reach[1]]
        return min(near)[2] if near else name

    return {forms: nearest(forms, name) for forms, name in ours.items()}
