"""Puts the statements for one or several tables into one transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from typing import TextIO

from rowcall.connectors.spool import Spool
from rowcall.repair.deletes import Deletes, Spared
from rowcall.repair.dialects.base import Dialect
from rowcall.repair.differing import by_rows
from rowcall.repair.mending import Mending, Verb
from rowcall.repair.plain_copy import PlainCopy, refuse_unless_plain
from rowcall.repair.scope import Scope
from rowcall.repair.statements import UNCHANGED, Statements

NO_TRANSACTIONS = "Its storage engine has no transactions, so an error leaves it half repaired."
WITHOUT_A_KEY = "No key names some of its rows, so pause the loader until the script is applied."


@dataclass(frozen=True)
class _Table:
    copy: PlainCopy
    # What the script does to it and what it leaves out, in sentences.
    notes: Sequence[str]
    has_statements: bool


class Script:
    """Keeps statements on the disk until all are known, so that no part of a repair gets out."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._tables: list[_Table] = []
        self._statements = Spool[str]()
        self._without_a_key: list[Statements] = []

    @property
    def notes(self) -> list[str]:
        return [note for table in self._tables for note in table.notes]

    def add(self, scope: Scope, deletes: Deletes) -> None:
        """Compares a check's rows, and keeps the statements that mend them."""
        number = len(self._tables)

        def keep(verb: Verb, statement: str) -> None:
            self._statements.add(statement, (number, verb))

        with scope.looked_up() as pair:
            refuse_unless_plain(pair)
            copy = PlainCopy.of(by_rows(pair), scope.connections)
            sql = Statements(copy, number)
            mending = Mending(scope, sql, deletes, keep)
            mending.mend()
        self._tables.append(_Table(copy, list(_notes(scope, copy, mending)), bool(mending.rows)))
        if mending.rows and mending.has_rows_without_a_key:
            self._without_a_key.append(sql)

    def write(self, out: TextIO) -> None:
        if not self._tables:
            return
        copy = self._tables[0].copy
        when = self._now.astimezone(UTC)
        place = copy.pair.target.connector.place
        out.write(_comment(f"Written by rowcall at {when:%Y-%m-%d %H:%M} UTC for {place}"))
        out.writelines(map(_comment, self.notes))
        if not any(table.has_statements for table in self._tables):
            return
        out.write(_comment("Each statement holds only while its rows are as they were seen."))
        out.write(_comment(f"To apply it: {copy.dialect.client}"))
        out.writelines(f"{statement};\n" for statement in copy.dialect.opening)
        out.writelines(f"\n{statement};\n" for statement in self._body(copy.dialect))
        out.write("\nCOMMIT;\n")

    def _body(self, dialect: Dialect) -> Iterator[str]:
        if self._without_a_key:
            yield f"CREATE TEMPORARY TABLE {UNCHANGED} (table_number INTEGER PRIMARY KEY)"
            yield from (table.enlist for table in self._without_a_key)
        for label in self._order():
            yield from self._statements.chunks(label)
        if self._without_a_key:
            yield from (table.outcome for table in self._without_a_key)
            yield f"{dialect.drop_temporary} {UNCHANGED}"

    def _order(self) -> Iterator[tuple[int, Verb]]:
        """Deletes first, which frees unique values. A foreign key's parent is deleted from last."""
        tables = self._parents_first()
        parents = [number for number in tables if self._tables[number].copy.traits.children]
        yield from ((number, Verb.LOOK) for number in tables)
        yield from ((number, Verb.DELETE) for number in tables if number not in parents)
        for number in tables:
            yield from ((number, verb) for verb in (Verb.MARK, Verb.UPDATE, Verb.INSERT))
        yield from ((number, Verb.DELETE) for number in reversed(parents))

    def _parents_first(self) -> list[int]:
        copies = dict(enumerate(table.copy for table in self._tables))
        parents = {
            number: [
                other
                for other, parent in copies.items()
                if other != number and copy.relation.label in parent.traits.children
            ]
            for number, copy in copies.items()
        }
        try:
            return list(TopologicalSorter(parents).static_order())
        except CycleError:
            return list(copies)


def _notes(scope: Scope, copy: PlainCopy, mending: Mending) -> Iterator[str]:
    verbs = [verb for verb in reversed(Verb) if verb in mending.rows]
    work = [f"{_rows(mending.rows[verb])} to {verb}" for verb in verbs]
    yield f"{scope}: {', '.join(work) or 'nothing to repair'}."
    for why, rows in mending.spared.items():
        remedy = "" if why is Spared.BY_CHOICE else "; --deletes all includes them"
        yield f"The deletes of {_rows(rows)} are left out, {why}{remedy}."
    if mending.writes_whole_rows and copy.uncompared:
        yield f"Rows also get {', '.join(copy.uncompared)}, which the check does not compare."
    if mending.writes_whole_rows and copy.ignored:
        yield f"No row gets {', '.join(copy.ignored)}, which the check ignores."
    if work and mending.has_rows_without_a_key:
        yield WITHOUT_A_KEY
    if work and not copy.traits.has_transactions:
        yield NO_TRANSACTIONS


def _rows(number: int) -> str:
    return "1 row" if number == 1 else f"{number:,} rows"


def _comment(text: str) -> str:
    """Escapes whatever could end the line, since the rest would then be run."""
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f"-- {escaped}\n"
