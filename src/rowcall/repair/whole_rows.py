"""Reads the rows of a plain copy's two sides in the target's terms."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.model.results import Slot
from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair
from rowcall.repair.cargo import FILLER, Cargo, ExtraColumn
from rowcall.repair.dialects.base import Stored
from rowcall.repair.plain_copy import PlainCopy
from rowcall.repair.refusals import RefusedError, UnwritableError

# The places of what each row carries before its values.
DATE, IS_SELECTED, IS_LIVE, FIRST_VALUE = range(4)


class Standing(NamedTuple):
    """Where a check finds a row, or why it does not."""

    slot: Slot
    # Whether it passes `where`, and whether it has no mark of a soft delete.
    is_selected: bool
    is_live: bool


class WholeRows:
    def __init__(self, copy: PlainCopy, dated: Pair) -> None:
        """`dated` is the copy's pair, with the dates that are to come with each row."""
        self._copy = copy
        self._seen = copy.stored_columns
        self._places = {name: place for place, name in enumerate(copy.conversions, FIRST_VALUE)}
        source, target = dated.datasets
        conversions = copy.conversions.values()
        ours = [(conversion.source.column, conversion.selected()) for conversion in conversions]
        theirs: list[ExtraColumn] = [
            (column, sa.literal_column(copy.dialect.printed(column))) for column in self._seen
        ]
        self._cargo = Cargo(copy.pair, [*_standing(source), *ours], [*_standing(target), *theirs])
        self.pair = self._cargo.pair

    def seen(self, row: Fetched) -> dict[str, Stored]:
        """Gives a row of the target as it was fetched."""
        read = self._copy.dialect.read
        return {
            column.name: read(column, self._cargo.cell(row, place))
            for place, column in enumerate(self._seen, FIRST_VALUE)
        }

    def to_write(self, row: Fetched, names: Iterable[str]) -> dict[str, Stored]:
        """Gives what these columns of the target are to hold for a row of the source."""
        return {name: self._to_write(row, name) for name in names}

    def _to_write(self, row: Fetched, name: str) -> Stored:
        conversion = self._copy.conversions[name]
        try:
            value = conversion.value(self._cargo.cell(row, self._places[name]))
            if value is None and name in self._copy.traits.not_null:
                raise UnwritableError("it cannot hold NULL")
        except UnwritableError as error:
            column = f"{name} ({conversion.column.type_name or 'without a type'})"
            reason = f"the target's column {column} cannot be written: {error}"
            raise RefusedError(self.pair.check.name, reason) from None
        return value

    def raw_date(self, row: Fetched) -> object:
        return self._cargo.cell(row, DATE)

    def standing(self, side: int, row: Fetched) -> Standing:
        return Standing(
            slot=self.pair.datasets[side].slot_of(self.raw_date(row)),
            is_selected=bool(self._cargo.cell(row, IS_SELECTED)),
            is_live=bool(self._cargo.cell(row, IS_LIVE)),
        )


def _standing(dataset: Dataset) -> list[ExtraColumn]:
    dates = dataset.dates
    flag, _ = FILLER
    return [
        (dates.column, dates.selected) if dates else FILLER,
        (flag, _passes(dataset.with_deleted_rows().filters)),
        (flag, _passes(dataset.not_deleted)),
    ]


def _passes(tests: Sequence[Expression]) -> Expression:
    return sa.case((sa.and_(*tests), 1), else_=0) if tests else sa.literal_column("1")
