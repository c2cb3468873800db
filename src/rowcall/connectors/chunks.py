"""Cuts a large answer into chunks, each of which is small enough to hold."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import length_hint

from rowcall.connectors.engines.base.sessions import Chunk, Row

# A chunk of a large answer ends at so many rows, or characters and bytes in them.
CHUNK_ROWS = 2000
CHUNK_LENGTH = 2**20


def in_arrays(rows: Iterator[Row]) -> Iterator[Sequence[int]]:
    numbers = map(int, chain.from_iterable(rows))
    while some := array("q", islice(numbers, CHUNK_ROWS)):
        yield some


def in_chunks(rows: Iterator[Row]) -> Iterator[Chunk]:
    chunk: list[Row] = []
    length = 0
    for row in rows:
        chunk.append(tuple(row))
        length += sum(map(length_hint, row))
        if len(chunk) == CHUNK_ROWS or length > CHUNK_LENGTH:
            yield chunk
            chunk = []
            length = 0
    yield chunk
