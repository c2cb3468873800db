"""Finds the rules for the columns that a dbt model passes on under another name, or as a date."""

from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column
from rowcall.measure.diff.elsewhere import among
from rowcall.measure.equality.choice import Fields
from rowcall.measure.equality.field import Field
from rowcall.measure.equality.times import Day
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.keys import PlainKey
from rowcall.measure.sides.pair import Pair
from rowcall.onboarding import samples

# By a key, the cells of its row.
Sample = Mapping[PlainKey, Row]


def dates_of_times(pair: Pair) -> dict[str, Any]:
    """Gives the rules for the times of which the model keeps only the date."""
    cut = [field for field in pair.source.compared if isinstance(field, Day) and field.is_finer]
    return {field.column.name: {"within": "1d"} for field in cut}


def new_names(pair: Pair, lacking: Collection[str]) -> dict[str, str]:
    """Gives the model's name for each of these columns whose values it has in a sample of rows."""
    source, target = pair.datasets
    if not lacking or not target.key or not source.key or not target.values:
        return {}
    taken = {field.column.name for field in target.values.fields}
    ours = [source.relation.column(name) for name in lacking]
    theirs = [
        column
        for column in target.relation.columns
        if column.name not in taken and not column.is_pseudo
    ]
    copies = _sample(target, theirs, None) if theirs else {}
    has_their_keys = among(source.key, copies) if copies else None
    if has_their_keys is None:
        return {}
    originals = _sample(source, ours, has_their_keys)
    keys = list(originals.keys() & copies.keys())
    found = {}
    for place, column in enumerate(ours):
        cells = [originals[key][place] for key in keys]
        equal = [
            other.name
            for its_place, other in enumerate(theirs)
            if _agree(pair.fields((column, other)), cells, [copies[key][its_place] for key in keys])
        ]
        if equal:
            found[column.name] = max(equal, key=lambda name: _likeness(column.name, name))
    return found


def _sample(dataset: Dataset, columns: Sequence[Column], where: Expression | None) -> Sample:
    key = dataset.key
    assert key
    values = [*key.values(), *map(dataset.spelling.exact, columns)]
    labelled = [value.label(dataset.alias(str(place))) for place, value in enumerate(values)]
    statement = dataset.select(*labelled, where=where).limit(samples.ROWS)
    parts = len(key.parts)
    rows = dataset.rows(dataset.spelling.render(statement))
    return {key.plain(row[:parts]): row[parts:] for row in rows}


def _agree(fields: Fields, source: Sequence[object], target: Sequence[object]) -> bool:
    """Two columns that each have only one value may agree by chance, which does not count."""
    both = fields.source, fields.target
    if not fields.are_comparable or not all(map(_reads_the_bare_column, both)):
        return False
    ours = list(map(fields.source.values, source))
    theirs = list(map(fields.target.values, target))
    has_variety = len({forms[0] for forms in ours}) > 1
    return has_variety and all(map(fields.source.are_equal, ours, theirs))


def _reads_the_bare_column(field: Field) -> bool:
    spelling = field.spelling
    is_alike = spelling.sql_of(field.selected()) == spelling.sql_of(spelling.exact(field.column))
    return is_alike and not field.column.sql


def _likeness(ours: str, theirs: str) -> float:
    return SequenceMatcher(a=ours.casefold(), b=theirs.casefold()).ratio()
