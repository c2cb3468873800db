"""A side whose rows lie on several connections. One statement is written, and each runs it."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import Column, Relation
from rowcall.deadlines import in_background
from rowcall.errors import ConnectionDownError, CountError

T = TypeVar("T")


class Shard(NamedTuple):
    connector: Connector
    relation: Relation

    @property
    def name(self) -> str:
        return self.connector.connection.name


def respelt(sql: str, first: Shard, shard: Shard) -> str:
    """Gives a statement that was written for the first shard with another's name of the table."""
    return sql.replace(f"FROM {first.relation.sql}", f"FROM {shard.relation.sql}")


def on_each(shards: Sequence[Shard], work: Callable[[Shard], T]) -> list[T]:
    """Works on all shards at once, and gives their answers in order."""
    if len(shards) == 1:
        return [work(shards[0])]

    def on(shard: Shard) -> T:
        try:
            return work(shard)
        except ConnectionDownError:
            raise
        except CountError as error:
            raise type(error)(f"On {shard.name}: {error}") from None

    calls = [in_background(partial(on, shard)) for shard in shards]
    wait(calls)
    return [call.result() for call in calls]


def as_one(shards: Sequence[Shard]) -> Relation:
    """Describes the first shard's table, with only what all of them guarantee."""
    first, *others = (shard.relation for shard in shards)
    if not others:
        return first

    def merged(column: Column) -> Column:
        every = [column, *filter(None, (other.find(column.name) for other in others))]
        nullable = any(own.nullable for own in every)
        indexed = all(own.indexed for own in every)
        lacks_utf8 = any(own.lacks_utf8 for own in every)
        return replace(column, nullable=nullable, indexed=indexed, lacks_utf8=lacks_utf8)

    has_one_key = all(other.primary_key == first.primary_key for other in others)
    key = first.primary_key if has_one_key else ()
    return replace(first, columns=list(map(merged, first.columns)), primary_key=key)


def refuse_unlike_columns(shards: Sequence[Shard], is_used: Callable[[str], bool]) -> None:
    """Raises if a column that the check reads is not the same on every shard."""

    def types(shard: Shard) -> Collection[tuple[str, object]]:
        used = (column for column in shard.relation.columns if is_used(column.name))
        return {(column.name, (column.kind, column.scale, column.holds_bytes)) for column in used}

    for shard in shards[1:]:
        if unlike := sorted({name for name, _ in {*types(shards[0])} ^ {*types(shard)}}):
            raise CountError(
                f"The shards {shards[0].name} and {shard.name} differ in the name or the type of "
                f"{', '.join(unlike)}; make them alike, or read them through a query"
            )
