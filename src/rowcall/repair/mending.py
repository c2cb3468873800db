"""Decides which statements make a plain copy's rows of each differing key right."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import StrEnum

from rowcall.core.model.measures import digest
from rowcall.errors import UsageError
from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.diff.matching import Match, Rows
from rowcall.measure.diff.unequal_keys import matcher_of
from rowcall.measure.sides.both_sides import SOURCE, TARGET
from rowcall.repair import marks
from rowcall.repair.deletes import Deletes, OnlyCopies, Spared
from rowcall.repair.dialects.base import Stored
from rowcall.repair.differing import Difference, differences
from rowcall.repair.elsewhere import Everywhere, with_all_rows
from rowcall.repair.refusals import RefusedError, UnwritableError
from rowcall.repair.scope import Scope
from rowcall.repair.statements import Statements, Values, any_of
from rowcall.repair.uncompared import not_shown_to_be_copied
from rowcall.repair.whole_rows import Standing, WholeRows


class Verb(StrEnum):
    LOOK = "look for"
    DELETE = "delete"
    MARK = "mark as deleted"
    UPDATE = "update"
    INSERT = "insert"


class Mending:
    """Hands each statement to `emit`, and counts the rows."""

    def __init__(
        self, scope: Scope, sql: Statements, deletes: Deletes, emit: Callable[[Verb, str], None]
    ) -> None:
        self._scope = scope
        self._copy = copy = sql.copy
        self._deletes = deletes
        self._emit = emit
        dated = scope.dated(copy.pair) if deletes is Deletes.SAFE else copy.pair
        self._whole = WholeRows(copy, dated)
        self._sql = sql
        self._only_copies = OnlyCopies(dated, scope.now)
        self._written = [column.name for column in copy.written]
        matcher = matcher_of(self._whole.pair)
        assert matcher and copy.pair.target.key
        self._matcher = matcher
        self._key_names = copy.pair.target.key.names
        # A row that has moved between two days of the scope is met on both.
        self._moved: set[int] = set()
        self._uncompared = set(copy.uncompared)
        # The uncompared columns to which some statement gives a value.
        self._filled: set[str] = set()
        self.rows = Counter[Verb]()
        self.writes_whole_rows = False
        self.has_rows_without_a_key = False
        self.spared = Counter[Spared]()

    def mend(self) -> None:
        vouched_for = set(map(self._column_to_write, self._scope.columns_to_write))
        loaded = self._whole.pair
        try:
            for batch in differences(self._scope, self._copy.pair, loaded):
                for difference, everywhere in with_all_rows(self._scope, loaded, batch):
                    self._mend(difference, everywhere)
        except UnwritableError as error:
            raise self._refusal(f"a row of the target cannot be removed: {error}") from None
        unvouched = self._filled - vouched_for
        if doubtful := sorted(not_shown_to_be_copied(self._scope, self._copy, unvouched)):
            raise self._refusal(
                f"the check does not compare {', '.join(doubtful)}, and the target's rows do "
                "not show that the loader copies that unchanged; name a masked column in "
                "ignore_columns, and any other with --write"
            )

    def _column_to_write(self, name: str) -> str:
        column = self._copy.relation.find(name)
        if not column or column.name not in self._written:
            written = ", ".join(self._written)
            raise UsageError(f"--write names {name}, but a repair can write only {written}")
        return column.name

    def _refusal(self, reason: str) -> RefusedError:
        return RefusedError(self._scope.check.name, reason)

    def _add(self, verb: Verb, statement: str, rows: int) -> None:
        self._emit(verb, statement)
        self.rows[verb] += rows

    def _mend(self, difference: Difference, everywhere: Everywhere) -> None:
        source = difference.source
        target = difference.target
        if difference.key is None:
            self._as_multisets(difference)
        elif not target:
            self._missing(difference, everywhere)
        elif not source:
            self._extra(difference, everywhere)
        elif sum(source.values()) == 1:
            self._down_to_one(next(iter(source)), target)
        else:
            self._as_multisets(difference)

    # A key on one side only

    def _missing(self, difference: Difference, everywhere: Everywhere) -> None:
        here = Standing(difference.slot, is_selected=True, is_live=True)
        standings = [self._whole.standing(TARGET, row) for row in everywhere.target]
        if here in standings:
            return  # It has arrived meanwhile.
        if move := self._move(difference, everywhere):
            self._rewrite(*move, everywhere.target)
            return
        row = next(iter(difference.source))
        has_others = bool(everywhere.target) or sum(everywhere.source.values()) > 1
        dates = self._copy.pair.target.dates
        is_told_by_its_date = dates and all(other.slot != here.slot for other in standings)
        if sum(difference.source.values()) > 1 or (has_others and not is_told_by_its_date):
            self._as_multisets(difference)
            return
        names = list(self._key_names)
        if dates and has_others:
            names.append(dates.column.name)
        same_key = self._sql.with_key(self._whole.to_write(row, names))
        statement = self._sql.insert(self._new_row(row), self._sql.there_is_none(same_key))
        self._add(Verb.INSERT, statement, 1)

    def _extra(self, difference: Difference, everywhere: Everywhere) -> None:
        here = Standing(difference.slot, is_selected=True, is_live=True)
        standings = [self._whole.standing(SOURCE, row) for row in everywhere.source]
        if here in standings:
            return  # The source has got it meanwhile.
        rows = Counter(difference.target)
        if move := self._move(difference, everywhere):
            _, kept = move
            self._rewrite(*move, everywhere.target)
            # These rows come from another fetch, so only their values tell which one is kept.
            others = {
                row: times for row, times in rows.items() if self._seen(row) != self._seen(kept)
            }
            self._delete_copies(others, {**others, kept: 1}, kept)
            return
        is_in_the_source = len(standings) == 1 and self._has_a_unique_key
        elsewhere = (
            row for row in everywhere.target if self._whole.standing(TARGET, row) in standings
        )
        if is_in_the_source and standings[0].is_live and (right := next(elsewhere, None)):
            self._delete_copies(rows, {**rows, right: everywhere.target[right]}, right)
        else:
            self._remove(self._unspared(rows, may_be_purged=not is_in_the_source))

    @property
    def _has_a_unique_key(self) -> bool:
        return any(dataset.key and dataset.key.is_unique for dataset in self._copy.pair.datasets)

    def _move(
        self, difference: Difference, everywhere: Everywhere
    ) -> tuple[Fetched, Fetched] | None:
        """Finds the source's one row of a key, and its copy on another day or behind a filter."""
        if sum(everywhere.source.values()) != 1 or None in (difference.key or ()):
            return None
        row = next(iter(everywhere.source))
        standing = self._whole.standing(SOURCE, row)
        copies = {copy: self._whole.standing(TARGET, copy) for copy in everywhere.target}
        if not copies or standing in copies.values() or not self._can_stand(standing):
            return None
        # Both of its days choose the same copy, and so do two runs.
        copy = min(copies, key=lambda copy: (not copies[copy].is_live, str(copies[copy].slot)))
        if self._has_a_unique_key:
            return row, copy
        # A key that may repeat could be another tenant's, or the only copy of an old snapshot's.
        is_alone = sum(everywhere.target.values()) == 1
        if not is_alone or not standing.is_selected or not copies[copy].is_selected:
            return None
        is_on_another_day = copies[copy].slot != standing.slot
        if is_on_another_day and self._why_spared(copy):
            return None
        return row, copy

    def _can_stand(self, standing: Standing) -> bool:
        """Tells whether the check would pass over a row in the target as it does in the source."""
        check = self._scope.check
        has_the_filter = set(check.source.where) == set(check.target.where)
        has_the_mark = any(mark.name in self._copy.conversions for mark in self._copy.marks)
        return (standing.is_selected or has_the_filter) and (standing.is_live or has_the_mark)

    def _rewrite(self, row: Fetched, copy: Fetched, target: Rows) -> None:
        """Gives a copy all of the source's values, since any of them may have hidden it."""
        test = self._seen(copy)
        hashed = digest(test, 16)
        if hashed in self._moved:
            return
        self._moved.add(hashed)
        twins = Counter({twin: times for twin, times in target.items() if self._seen(twin) == test})
        self._delete_copies(twins - Counter([copy]), twins, copy)
        is_live = self._whole.standing(SOURCE, row).is_live
        if not is_live and self._deletes is Deletes.NONE:
            self.spared[Spared.BY_CHOICE] += 1
            return
        self.writes_whole_rows = True
        changed = self._changed_columns(row, copy)
        unchanged = {*self._key_names, *self._copy.traits.fixed_identities} - set(changed)
        names = [name for name in self._written if name not in unchanged]
        values = self._to_set(row, names) | (self._live_marks() if is_live else {})
        self._add(Verb.UPDATE if is_live else Verb.MARK, self._sql.update(values, test), 1)

    # A key on both sides

    def _down_to_one(self, row: Fetched, target: Rows) -> None:
        """Keeps the copy that is nearest to the source's one row, and mends that."""
        changes = {copy: self._changed_columns(row, copy) for copy in target}
        kept = min(changes, key=lambda copy: len(changes[copy]))
        self._delete_copies(Counter(target) - Counter([kept]), target, kept)
        if changes[kept]:
            statement = self._sql.update(self._to_set(row, changes[kept]), self._seen(kept))
            self._add(Verb.UPDATE, statement, 1)

    def _changed_columns(self, row: Fetched, copy: Fetched) -> list[str]:
        (changes,) = self._matcher.changes([({row: 1}, {copy: 1})])
        fields = self._matcher.target.fields
        return [fields[cell.place].column.name for change in changes for cell in change.cells]

    def _to_set(self, row: Fetched, names: Collection[str]) -> dict[str, Stored]:
        traits = self._copy.traits
        for name in set(names).intersection(traits.fixed_identities):
            raise self._refusal(f"{name} differs, and no UPDATE can set that identity column")
        settable = [name for name in names if name not in traits.generated]
        if not settable:
            raise self._refusal("a row differs only in what the target generates itself")
        return self._to_write(row, settable)

    def _to_write(self, row: Fetched, names: Iterable[str]) -> dict[str, Stored]:
        values = self._whole.to_write(row, names)
        self._filled.update(name for name in self._uncompared if values.get(name) is not None)
        return values

    # Rows that no key tells apart

    def _as_multisets(self, difference: Difference) -> None:
        """Inserts and deletes whole rows, where nothing says which row is a copy of which.

        Any new row may replace any old one, so all hold only while every old one is there.
        """
        self.has_rows_without_a_key = True
        lacking = Counter(difference.source)
        surplus = Counter(difference.target)
        matches = self._matcher.pair_off(lacking, surplus, self._matcher.every_place)
        copies = self._copies_by_values(matches)
        for values, rows in self._by_values(SOURCE, lacking).items():
            self._insert_copies(rows, copies[values])
        witnesses = {self._values(TARGET, match.target): match.target for match in matches}
        equal_rows = self._by_values(TARGET, difference.target)
        for values, rows in self._by_values(TARGET, surplus).items():
            # Without a key, even a row's twin may be the only copy of a purged one.
            unspared = self._unspared(rows, may_be_purged=True)
            kept = witnesses.get(values)
            if kept and unspared:
                self._look_for(equal_rows[values])
                self._delete_copies(unspared, difference.target, kept, self._if_all_were_found)
            else:
                self._look_for(unspared)
                self._remove(unspared, self._if_all_were_found)

    def _look_for(self, old_rows: Rows) -> None:
        for test, rows in self._by_test(old_rows).items():
            self._emit(Verb.LOOK, self._sql.strike_off_unless_there_are(rows, test))

    @property
    def _if_all_were_found(self) -> str:
        return f"\n  AND {self._sql.all_were_found}"

    def _values(self, side: int, row: Fetched) -> object:
        checksum = self._matcher.target if side == TARGET else self._matcher.source
        return checksum.values_of(row.cells)

    def _by_values(self, side: int, rows: Rows) -> Mapping[object, Counter[Fetched]]:
        found = defaultdict[object, Counter[Fetched]](Counter)
        for row, times in rows.items():
            found[self._values(side, row)][row] = times
        return found

    def _copies_by_values(self, matches: Sequence[Match]) -> Mapping[object, Counter[Fetched]]:
        """Gives the target's rows that are equal to the source's, by the values of those."""
        found = defaultdict[object, Counter[Fetched]](Counter)
        for row, copy, times in matches:
            found[self._values(SOURCE, row)][copy] += times
        return found

    # Statements

    def _seen(self, copy: Fetched) -> str:
        return self._sql.seen(self._whole.seen(copy))

    def _by_test(self, rows: Rows) -> Counter[str]:
        """Counts the target's rows as SQL tells them apart."""
        found = Counter[str]()
        for row, times in rows.items():
            found[self._seen(row)] += times
        return found

    def _new_row(self, row: Fetched) -> Values:
        self.writes_whole_rows = True
        return self._to_write(row, self._written) | self._live_marks()

    def _live_marks(self) -> dict[str, Stored]:
        values = {mark.name: marks.live(mark) for mark in self._copy.own_marks}
        for name in values.keys() & set(self._copy.traits.not_null):
            if values[name] is None:
                raise self._refusal(f"nothing says what {name} holds in a row that is not deleted")
        return values

    def _insert_copies(self, rows: Rows, copies: Rows) -> None:
        """Inserts rows that are all equal, each while the target has as many as it had before."""
        new_rows = {row: self._new_row(row) for row in rows}
        shared = [*self._written, *self._live_marks()]
        tests = [self._sql.like(values) for values in new_rows.values()]
        tests += [self._sql.seen(_only(self._whole.seen(copy), shared)) for copy in copies]
        equal_rows = any_of(tests)
        present = sum(copies.values())
        for row, values in new_rows.items():
            for _ in range(rows[row]):
                guard = self._sql.there_are(present, equal_rows) + self._if_all_were_found
                self._add(Verb.INSERT, self._sql.insert(values, guard), 1)
                present += 1

    def _delete_copies(
        self, surplus: Rows, target: Rows, kept: Fetched, further_guard: str = ""
    ) -> None:
        """Deletes further copies of a row, each only while the one that is to stay is there."""
        if not surplus:
            return
        if self._deletes is Deletes.NONE:
            self.spared[Spared.BY_CHOICE] += sum(surplus.values())
            return
        witness = self._seen(kept)
        present = self._by_test({row: target.get(row, 0) for row in (*surplus, kept)})
        for test, rows in self._by_test(surplus).items():
            tests = dict.fromkeys((test, witness))
            guard = self._sql.there_are(sum(present[own] for own in tests), any_of(tests))
            guard += further_guard
            if rows == present[test]:
                statement = self._sql.delete(f"{test}\n  AND {guard}")
            else:
                statement = self._sql.delete_copies(test, guard, rows)
            self._delete(statement, rows)
            present[test] -= rows

    def _unspared(self, rows: Rows, *, may_be_purged: bool) -> Rows:
        """Gives those of the rows that may be removed, and counts the others."""
        unspared = {}
        for row, times in rows.items():
            if self._deletes is Deletes.NONE:
                self.spared[Spared.BY_CHOICE] += times
            elif may_be_purged and (why := self._why_spared(row)):
                self.spared[why] += times
            else:
                unspared[row] = times
        return unspared

    def _remove(self, rows: Rows, further_guard: str = "") -> None:
        """Removes rows that the source lacks, in the way that the target marks them, if it does."""
        for seen, times in self._by_test(rows).items():
            test = seen + further_guard
            if self._copy.marks:
                self._add(Verb.MARK, self._sql.update(self._deleted_mark(), test), times)
            else:
                self._delete(self._sql.delete(test), times)

    def _why_spared(self, copy: Fetched) -> Spared | None:
        if self._deletes is Deletes.ALL:
            return None
        return self._only_copies.why(self._whole.raw_date(copy))

    def _deleted_mark(self) -> Values:
        mark = (self._copy.own_marks or self._copy.marks)[0]
        return {mark.name: marks.deleted(self._copy.dialect, mark, self._scope.now)}

    def _delete(self, statement: str, rows: int) -> None:
        if children := self._copy.traits.cascades_to:
            child = min(children)
            reason = f"a delete would also change rows of {child}, unless repair has --deletes none"
            raise self._refusal(reason)
        self._add(Verb.DELETE, statement, rows)


def _only(row: Values, names: Iterable[str]) -> Values:
    return {name: row[name] for name in names}
