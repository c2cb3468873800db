"""Holds the connections and the threads of one run."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, Self

from rowcall.config.connection import Connection
from rowcall.config.settings import Check, Side
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.connector import Connector
from rowcall.connectors.turns import Turns
from rowcall.errors import ConnectionDownError, CountError

MOST_THREADS = 64


class Reachable(Protocol):
    """The part of a configuration that says what can be connected to."""

    @property
    def connections(self) -> Mapping[str, Connection]: ...
    @property
    def connections_in_use(self) -> set[str]: ...


class Connections:
    """Opens each connection when first needed. Leaving by an exception cancels what is running."""

    def __init__(self, config: Reachable, *, shows_values: bool = False) -> None:
        self._config = config
        self._shows_values = shows_values
        self._catalogs: dict[str, Catalog] = {}
        self._lock = threading.Lock()
        self.cancelled = False
        slots = sum(config.connections[name].max_queries for name in config.connections_in_use)
        threads = min(MOST_THREADS, max(2, slots))
        # Apart from each other, because a check must not queue behind itself for its second side.
        self.turns = Turns(threads)
        self.for_sides = ThreadPoolExecutor(threads, "rowcall-side")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.cancel()
        self.turns.close()
        self.for_sides.shutdown(cancel_futures=True)
        for connector in self.connectors:
            connector.for_ranges.shutdown(cancel_futures=True)
            connector.close()

    @property
    def connectors(self) -> list[Connector]:
        return [catalog.connector for catalog in list(self._catalogs.values())]

    def catalog(self, name: str) -> Catalog:
        with self._lock:
            if self.cancelled:
                raise CountError("The run was stopped")
            if name not in self._catalogs:
                connection = self._config.connections[name]
                connector = Connector(connection, shows_values=self._shows_values)
                self._catalogs[name] = Catalog(connector)
            return self._catalogs[name]

    def expect(self, checks: Iterable[Check]) -> None:
        for check in checks:
            for side in (*check.sides, check.origin):
                for shard in side.shards:
                    if shard.table:
                        self.catalog(shard.connection).expect([shard.table])

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
        self.turns.cancel()
        for connector in self.connectors:
            connector.cancel()


@contextmanager
def blaming(side: Side) -> Iterator[None]:
    """Adds to an error's message on which side it arose."""
    try:
        yield
    except ConnectionDownError:
        raise
    except CountError as error:
        is_plain = side.connections == [side.role] and not side.stage
        name = "" if is_plain else f" ({', '.join(side.connections)})"
        where = f"stage {side.stage}" if side.stage else side.role
        raise type(error)(f"In the {where}{name}: {error}") from None
