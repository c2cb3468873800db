"""Both sides of a check set side by side: which columns are partners, and how each is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from rowcall.config.columns import renamed, renames_of
from rowcall.config.settings import Check
from rowcall.connectors.connections import blaming
from rowcall.connectors.relations import FLOATS, Column, Kind
from rowcall.core.model.measures import Measures, digest
from rowcall.core.model.results import Depth
from rowcall.core.names import is_among
from rowcall.errors import CountError
from rowcall.measure.counting.planner import SPANS_PER_INDEXED_STATEMENT
from rowcall.measure.counting.tally import Values
from rowcall.measure.equality.choice import Fields, fields_for
from rowcall.measure.equality.ends import End
from rowcall.measure.equality.numbers import scale_against_floats, without_currency
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.measure.sides.column_rules import Ruled, ruled_columns
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.keys import Key
from rowcall.measure.sides.measures import RowChecksum, Sum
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

    @classmethod
    def of(
        cls, check: Check, source: Dataset, target: Dataset, chain_key: Sequence[str] = ()
    ) -> "Pair":
        """Makes a pair whose datasets have the check's segments, sums, key and compared values."""
        ruled = ruled_columns(check, source, target)
        pair = cls(check, source, target, ruled=ruled, chain_key=chain_key)
        for rule in ruled.values():
            # A `within` that does not fit is an error, also on a column that nothing else reads.
            if rule.within and (partner := pair.partner_of(rule.source)):
                pair.fields((rule.source, partner))
        by = list(map(pair.fields, pair.named(check.source.by, check.target.by)))
        sums = pair.named(check.source.sums, check.target.sums)

        def measured(side: int) -> Dataset:
            with blaming(check.sides[side]):
                totals = [pair._sum(partners, side) for partners in sums]
            return replace(pair.datasets[side], by=[both.of(side) for both in by], sums=totals)

        pair = replace(pair, source=measured(SOURCE), target=measured(TARGET))
        if key := check.source.key:
            pair = pair.with_key(key, check.target.key or pair._in_target(key))
        elif check.source.has_auto_key:
            pair = pair.with_primary_key()
        return pair._with_compared_columns() if check.source.compares_values else pair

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
        columns = self._source_columns(ours)
        with blaming(self.check.target):
            return [
                (column, self._computed_partner(column) or self.target.relation.column(name))
                for column, name in zip(columns, theirs, strict=True)
            ]

    def partner_of(self, column: Column) -> Column | None:
        """Finds the target's column for one of the source's, by its rule or else by its name."""
        rule = self.ruled.get(column.name)
        return (rule and rule.target) or self.source.relation.partner(column, self.target.relation)

    def _computed_partner(self, column: Column) -> Column | None:
        rule = self.ruled.get(column.name)
        return rule.target if rule and rule.target and rule.target.sql else None

    def _source_columns(self, names: Sequence[str]) -> list[Column]:
        with blaming(self.check.source):
            return [self._as_ruled(self.source.relation.column(name)) for name in names]

    def _as_ruled(self, column: Column) -> Column:
        return self.ruled[column.name].source if column.name in self.ruled else column

    def _in_target(self, names: Sequence[str]) -> Sequence[str]:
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

    def _sum(self, partners: Partners, side: int) -> Sum:
        """A tolerance holds for each row of the target, or of the one side that is an aggregate."""
        numbers = [
            without_currency(dataset.spelling, column)
            for dataset, column in zip(self.datasets, partners, strict=True)
        ]
        column = numbers[side]
        scale = scale_against_floats(*numbers) if column.kind in FLOATS else None
        rule = self.ruled.get(partners[0].name)
        within = rule.within if rule else None
        is_source_the_aggregate = self.source.weight and not self.target.weight
        is_by_source = is_source_the_aggregate or (within and within.is_a_share)
        tolerant_side = SOURCE if is_by_source else TARGET
        return Sum(column, scale, within if side == tolerant_side else None)

    # Keys

    def with_key(self, ours: Sequence[str], theirs: Sequence[str]) -> "Pair":
        """Gives the pair with a key of these columns in the source, and those in the target."""
        if len(ours) != len(theirs):
            raise CountError(
                f"The key is {', '.join(ours)} in the source and {', '.join(theirs)} in the "
                "target; name the columns that hold the same values on both sides"
            )
        parts = map(self._with_a_type_for_empty_files, self.named(ours, theirs))
        pair = self._keyed(list(map(self.fields, parts)))
        assert pair.source.key
        if pair.source.key.is_loose:
            pair = pair.comparing([])
        return replace(pair, lacks_key=None)

    def _with_a_type_for_empty_files(self, partners: Partners) -> Partners:
        """Lets a target without rows have the source's type, as it most likely had before.

        Without any, the source's keys would be hashed in another way, and seem to have changed.
        """
        ours, theirs = partners
        if self.target.relation.is_empty and theirs.kind is Kind.UNTYPED:
            return ours, replace(theirs, kind=ours.kind, type_name=ours.type_name)
        return partners

    def with_primary_key(self) -> "Pair":
        """Gives the pair with the source's primary key, or with the reason why it has none."""
        if self.has_an_aggregate:
            return replace(self, lacks_key="one side is an aggregate")
        is_kept = self.chain_key and all(map(self.source.relation.find, self.chain_key))
        names = self.chain_key if is_kept else self.source.relation.primary_key
        theirs = self.check.target.key or self._in_target(names)
        if not names:
            return replace(self, lacks_key="the source has no primary key")
        has_each = (
            self._computed_partner(column) or self.target.relation.find(name)
            for column, name in zip(self._source_columns(names), theirs, strict=False)
        )
        if not self.check.target.key and not all(has_each):
            lacks = f"the target lacks the source's primary key, {', '.join(names)}"
            return replace(self, lacks_key=lacks)
        return self.with_key(names, theirs)

    def with_makeshift_key(self) -> "Pair":
        """Gives a table without a key one that puts equal rows into the same slice."""
        assert self.source.values and self.target.values
        firm = [both for both in self.compared if both.source.has_one_form]
        in_sql = [
            both
            for both in firm
            if all(own.can_be_written and own.key_text() for own in (both.source, both.target))
        ]
        parts = in_sql if in_sql and not self.source.is_read_by_row else firm
        keyed = self._keyed(parts, is_makeshift=True)
        return keyed.each(lambda dataset: replace(dataset, counts_keys=False))

    def with_strict_keys(self) -> list["Pair"]:
        """Gives two pairs that hash all of a loose key: one rounds its times, and one cuts them."""
        assert self.source.key and self.target.key
        parts = list(map(Fields, self.source.key.parts, self.target.key.parts))
        others = [Fields(both.source.otherwise(), both.target.otherwise()) for both in parts]
        return [self._keyed(way, is_strict=True) for way in (parts, others)]

    def _keyed(self, parts: Sequence[Fields], **traits: bool) -> "Pair":
        keys = [
            Key(dataset.spelling, [both.of(side) for both in parts], **traits)
            for side, dataset in enumerate(self.datasets)
        ]
        in_sql = all(key.can_be_hashed_in_sql for key in keys)

        def keyed(dataset: Dataset, key: Key) -> Dataset:
            primary = set(dataset.relation.primary_key)
            as_stored = {part.column.name for part in key.parts if not part.column.sql}
            is_unique = bool(primary) and primary <= as_stored
            return replace(dataset, key=replace(key, is_unique=is_unique, is_hashed_in_sql=in_sql))

        source, target = map(keyed, self.datasets, keys)
        return replace(self, source=source, target=target)

    # Values

    def comparing(self, partners: Sequence[Partners]) -> "Pair":
        """Gives a pair that compares the values of these columns, beside its key."""
        return self._comparing(list(map(self.fields, partners)))

    def _comparing(self, compared: Sequence[Fields]) -> "Pair":
        keys = [dataset.key.parts if dataset.key else () for dataset in self.datasets]
        key = list(map(Fields, *keys))
        by_columns = {(both.source.column, both.target.column): both for both in compared}
        for part in key:
            by_columns.pop((part.source.column, part.target.column), None)
        every = [*key, *by_columns.values()]
        in_sql = all(
            dataset.spelling.can_hash and dataset.spelling.enforces_types
            for dataset in self.datasets
        )
        texts = [
            (both.source.text(), both.target.text())
            if in_sql and both.source.can_be_written and both.target.can_be_written
            else (None, None)
            for both in every
        ]

        def with_values(side: int) -> Dataset:
            dataset = self.datasets[side]
            fields = [both.of(side) for both in every]
            own = [both[side] if all(both) else None for both in texts]
            return replace(dataset, values=RowChecksum(dataset.spelling, fields, len(key), own))

        return replace(self, source=with_values(SOURCE), target=with_values(TARGET))

    def _with_compared_columns(self) -> "Pair":
        wanted = self._to_compare()
        paired = [self.fields((ours, theirs)) for ours, theirs in wanted if theirs]
        compared = [both for both in paired if both.are_comparable]
        if self.has_an_empty_side:
            return self._comparing(compared)._noting_compared([ours for ours, _ in wanted])
        if not wanted:
            raise CountError("ignore_columns leaves no column to compare")
        missing = [ours.name for ours, theirs in wanted if not theirs]
        unlike = {both.source.column.name: both.types for both in paired if not both.are_comparable}
        pair = replace(self, missing_columns=missing, incomparable_columns=unlike)
        if not compared and not self.source.key:
            return pair
        return pair._comparing(compared)._noting_compared([both.source.column for both in compared])

    def _noting_compared(self, columns: Sequence[Column]) -> "Pair":
        """Notes that of the source's columns, only these and the key's are compared."""
        # Files without rows do not say which columns they would have.
        if self.source.relation.is_empty:
            return self
        compared = {column.name for column in columns}
        compared.update(ours.name for ours, _ in self._key_columns)
        names = [column.name for column in self._own_columns]
        left_out = tuple(name for name in names if name not in compared)
        return replace(self, columns_left_out=left_out, columns_compared=len(names) - len(left_out))

    def _to_compare(self) -> list[tuple[Column, Column | None]]:
        """Finds each compared column's partner: by position, by name, or by another setting."""
        ours, theirs = self.check.sides
        if ours.compares_all:
            columns = [self._as_ruled(c) for c in self._own_columns if ours.compares(c.name)]
        else:
            columns = self._source_columns(ours.compare)
        if theirs.compare not in ((), ours.compare):
            return list(self.named(ours.compare, theirs.compare))
        of_key = {column.name: partner for column, partner in self._key_columns}
        known = {column.name: partner for column, partner in self._measured_columns}
        with blaming(theirs):
            found = [
                (c, of_key.get(c.name) or self.partner_of(c) or known.get(c.name)) for c in columns
            ]
        if not ours.compares_all:
            return found
        # With `compare: all`, the source's delete mark is not a missing column, since a target that
        # really deletes its rows needs none.
        return [
            (column, partner)
            for column, partner in found
            if (theirs.compares(partner.name) if partner else not _is_a_mark(column, self.check))
        ]

    @property
    def _own_columns(self) -> list[Column]:
        """The source's columns, without those that its engine adds to every table."""
        return [column for column in self.source.relation.columns if not column.is_pseudo]

    @property
    def _key_columns(self) -> list[Partners]:
        parts = self.source.key.parts if self.source.key else ()
        return [(part.column, part.other) for part in parts]

    @property
    def _measured_columns(self) -> list[Partners]:
        ours = self.source.dates
        theirs = self.target.dates
        is_dated_by_path = any(dataset.relation.day_column for dataset in self.datasets)
        dates = [(ours.column, theirs.column)] if ours and theirs and not is_dated_by_path else []
        return [*dates, *self.segment_and_sum_columns]

    @property
    def segment_and_sum_columns(self) -> list[Partners]:
        sums = zip(self.source.sums, self.target.sums, strict=True)
        by = [(field.column, field.other) for field in self.source.by]
        return [*by, *((ours.column, theirs.column) for ours, theirs in sums)]

    # Segments

    def segments(
        self, source: Mapping[Values, Measures], target: Mapping[Values, Measures]
    ) -> tuple[BySegment, BySegment]:
        return named_segments(self.source.by, source, target)


def _is_a_mark(column: Column, check: Check) -> bool:
    return is_among(column.name, check.source.deleted_column)
