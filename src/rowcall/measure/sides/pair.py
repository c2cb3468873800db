"""Both sides of a check set side by side: which columns are partners, and how each is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from rowcall.config.columns import renamed, renames_of
from rowcall.config.globs import matches
from rowcall.config.settings import Check
from rowcall.connectors.connections import blaming
from rowcall.connectors.relations import Column
from rowcall.core.model.measures import Measures, digest
from rowcall.core.model.results import Depth
from rowcall.measure.counting.planner import SPANS_PER_INDEXED_STATEMENT
from rowcall.measure.counting.tally import Values
from rowcall.measure.equality.choice import Fields, fields_for
from rowcall.measure.equality.ends import End
from rowcall.measure.sides.column_rules import Ruled
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.segments import BySegment, named_segments

DAYS_PER_SCAN = 366
Partners = tuple[Column, Column]


@dataclass(frozen=True)
class Pair:
    check: Check
    source: Dataset
    target: Dataset
    # Why it has no key, although the file asks for the primary key.
    lacks_key: str | None = None
    # The columns that have a rule, by their names in the source.
    ruled: Mapping[str, Ruled] = field(default_factory=dict)
    # The source's columns that are to be compared: those that the target lacks, and those that it
    # has in a type that cannot be compared, with the two types in words.
    missing_columns: Sequence[str] = ()
    incomparable_columns: Mapping[str, str] = field(default_factory=dict)
    # Of a later hop: the key of its chain's first stage.
    chain_key: Sequence[str] = ()
    # If values are compared: the source's columns that are not, and the number of those that are.
    columns_left_out: tuple[str, ...] | None = None
    columns_compared: int | None = None

    @property
    def datasets(self) -> tuple[Dataset, Dataset]:
        return self.source, self.target

    @property
    def is_read_by_row(self) -> bool:
        return any(dataset.is_read_by_row for dataset in self.datasets)

    @property
    def has_an_empty_side(self) -> bool:
        """Whether a side is files without rows, which do not say what columns they would have."""
        return any(dataset.relation.is_empty for dataset in self.datasets)

    @property
    def has_an_aggregate(self) -> bool:
        return any(dataset.weight for dataset in self.datasets)

    @property
    def compared(self) -> list[Fields]:
        """Both sides' fields for each column whose values are compared."""
        return list(map(Fields, self.source.compared, self.target.compared))

    @property
    def depth(self) -> Depth:
        if self.check.source.compares_values and self.source.values:
            return Depth.VALUES
        return Depth.KEYS if self.source.key else Depth.COUNTS

    @property
    def source_columns(self) -> int | None:
        """A hash of the source's columns, by which a new one is known. Empty files have none."""
        if self.depth is not Depth.VALUES or self.has_an_empty_side:
            return None
        return digest(sorted(column.name for column in self.source.relation.columns))

    @property
    def days_at_once(self) -> int:
        """How many days to count together.

        Few where an index makes each day cheap, or where segments make each day's answer large.
        Otherwise many, since each count scans the table.
        """
        dates = [dataset.dates for dataset in self.datasets]
        is_indexed = all(side and side.is_indexed for side in dates)
        return SPANS_PER_INDEXED_STATEMENT if is_indexed or self.source.by else DAYS_PER_SCAN

    @property
    def unreadable_days(self) -> dict[date, str]:
        return {
            day: f"In the {side.role}: {why}"
            for side, dataset in zip(self.check.sides, self.datasets, strict=True)
            for day, why in dataset.relation.unreadable_days.items()
        }

    @property
    def key_remark(self) -> str | None:
        """Says what is compared instead and why, if it lacks the key that the file asks for."""
        instead = (
            "rows are compared without a key" if self.source.values else "keys are not compared"
        )
        return self.lacks_key and f"{instead}, since {self.lacks_key}"

    @property
    def how_to_leave_a_column_out(self) -> str:
        is_all = self.check.source.compares_all
        return "add it to ignore_columns" if is_all else "take it out of compare"

    def each(self, change: Callable[[Dataset], Dataset]) -> "Pair":
        return replace(self, source=change(self.source), target=change(self.target))

    def in_slices(self, slices: int) -> "Pair":
        return self.each(lambda dataset: replace(dataset, slices=slices))

    def named(self, ours: Sequence[str], theirs: Sequence[str]) -> list[Partners]:
        """Looks up these columns in the source and those in the target, and pairs them in order."""
        columns = self.columns_in_source(ours)
        with blaming(self.check.target):
            return [
                (column, self.computed_partner(column) or self.target.relation.column(name))
                for column, name in zip(columns, theirs, strict=True)
            ]

    def partner_of(self, column: Column) -> Column | None:
        """Finds the target's column for one of the source's, by its rule or else by its name."""
        rule = self.ruled.get(column.name)
        return (rule and rule.target) or self.source.relation.partner(column, self.target.relation)

    @property
    def own_columns(self) -> list[Column]:
        """The source's columns, without those that its engine adds to every table."""
        return [column for column in self.source.relation.columns if not column.is_pseudo]

    @property
    def compared_columns(self) -> list[Partners]:
        return [(field.column, field.other) for field in self.source.compared]

    @property
    def shared_columns(self) -> list[Partners]:
        """The columns that both sides have, whether or not they are compared."""
        paired = ((column, self.partner_of(column)) for column in self.own_columns)
        return [(column, partner) for column, partner in paired if partner]

    def ignores(self, partners: Partners) -> bool:
        both = zip(partners, self.check.sides, strict=True)
        return any(matches(column.name, side.ignore_columns) for column, side in both)

    def computed_partner(self, column: Column) -> Column | None:
        rule = self.ruled.get(column.name)
        return rule.target if rule and rule.target and rule.target.sql else None

    def columns_in_source(self, names: Sequence[str]) -> list[Column]:
        with blaming(self.check.source):
            return [self.as_ruled(self.source.relation.column(name)) for name in names]

    def as_ruled(self, column: Column) -> Column:
        return self.ruled[column.name].source if column.name in self.ruled else column

    def names_in_target(self, names: Sequence[str]) -> Sequence[str]:
        return renamed(names, renames_of(self.check.columns))

    def ends(self, partners: Partners) -> tuple[End, End]:
        """Gives two partner columns, each with all that says how its side reads it."""
        calendar = self.check.rules.calendar
        source, target = (
            End(dataset.spelling, column, side, calendar, dataset.dates)
            for dataset, column, side in zip(self.datasets, partners, self.check.sides, strict=True)
        )
        return source, target

    def fields(self, partners: Partners) -> Fields:
        source, target = self.ends(partners)
        rule = self.ruled.get(source.column.name)
        return fields_for(source, target, rule.within if rule else None)

    @property
    def segment_and_sum_columns(self) -> list[Partners]:
        sums = zip(self.source.sums, self.target.sums, strict=True)
        by = [(field.column, field.other) for field in self.source.by]
        return [*by, *((ours.column, theirs.column) for ours, theirs in sums)]

    def segments(
        self, source: Mapping[Values, Measures], target: Mapping[Values, Measures]
    ) -> tuple[BySegment, BySegment]:
        return named_segments(self.source.by, source, target)
