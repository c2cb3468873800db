"""Finds where a change log's count would depend on which of several newest rows is taken."""

from dataclasses import replace

import sqlalchemy as sa

from rowcall.connectors.connections import blaming
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.model.results import Slot
from rowcall.measure.counting.planner import cells_of
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair

ZERO: Expression = sa.literal_column("0")
ONE: Expression = sa.literal_column("1")


def ties_of(pair: Pair) -> dict[Slot, str]:
    """Gives each slot with a tie, and the remedy. Tied rows that measure the same are harmless."""
    found: dict[Slot, str] = {}
    for side, dataset in zip(pair.check.sides, pair.datasets, strict=True):
        if not dataset.tied:
            continue
        why = (
            f"In the {side.role}: the newest rows of a key tie in {', '.join(dataset.latest_by)} "
            "and yet differ, so its present row is not known; add a column that orders them to "
            "latest_by"
        )
        with blaming(side):
            dates = dataset.stream(_dates_of_unlike_rows(replace(dataset, relation=dataset.tied)))
            found |= {dataset.slot_of(raw): why for (raw,) in dates}
    return found


def _dates_of_unlike_rows(tied: Dataset) -> str:
    """Selects the date of each row that would count, and that ties with one which is not alike."""
    spelling = tied.spelling
    when = (tied.dates.selected if tied.dates else ZERO).label(tied.alias("date"))
    counts = sa.case((sa.and_(*tied.filters), ONE), else_=ZERO) if tied.filters else ONE
    key = [spelling.exact(tied.relation.column(name)) for name in tied.relation.primary_key]
    values = [*key, *_measured(tied)]
    labelled = [value.label(tied.alias(str(place))) for place, value in enumerate(values)]
    unfiltered = replace(tied, filters=[])
    rows = unfiltered.select(when, counts.label(tied.alias("counts")), *labelled)
    its_date, does_count, *cells = rows.distinct().subquery("rowcall_forms").c
    forms = sa.func.count().over(partition_by=cells[: len(key)]).label(tied.alias("forms"))
    its_date, does_count, number = sa.select(its_date, does_count, forms).subquery("rowcall_tie").c
    return spelling.render(sa.select(its_date).where(does_count == ONE, number > ONE).distinct())


def _measured(dataset: Dataset) -> list[Expression]:
    """Gives all that a count reads of a row, beside its date and its filters."""
    key = dataset.key.parts if dataset.key else ()
    fields = [*dataset.by, *key, *cells_of(dataset, all_cells=False)]
    inputs = (value for measure in dataset.measures for value in measure.inputs(dataset.spelling))
    return [*(field.selected() for field in fields), *inputs]
