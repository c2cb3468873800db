"""Gives DuckDB a file of text as the plain UTF-8 that it reads.

DuckDB's own readers know few encodings, and take a cut-off gzip file for a whole one.
"""

import gzip
import io
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp
from typing import TextIO, TypeVar
from uuid import uuid4

from rowcall.connectors.files.formats import is_packed, unpacked
from rowcall.connectors.files.job import Job
from rowcall.errors import CountError, TooMuchError

T = TypeVar("T")
# So many files may lie unpacked in the temporary folder at a time.
BATCH = 64
# Dictionaries would cost time, and DuckDB sets a megabyte aside for that of each column.
COPY_OPTIONS = (
    "FORMAT parquet, PARQUET_VERSION V2, ROW_GROUP_SIZE_BYTES '8MB', COMPRESSION lz4, "
    "DICTIONARY_SIZE_LIMIT 0"
)


def batches(job: Job, paths: Sequence[str]) -> Iterator[tuple[Sequence[str], Path]]:
    """Yields some of the files at a time, with a folder for their copies until the next."""
    for start in range(0, len(paths), BATCH):
        with TemporaryDirectory(dir=job.scratch) as folder:
            yield paths[start : start + BATCH], Path(folder)


def needs_a_copy(job: Job, path: str) -> bool:
    return job.store.is_remote or is_packed(path) or job.files.csv.encoding != "utf-8"


@contextmanager
def decoded(job: Job, path: str) -> Iterator[TextIO]:
    with job.store.open(path) as stored:
        yield io.TextIOWrapper(unpacked(path, stored), job.files.csv.encoding, newline="")


@contextmanager
def naming(job: Job, path: str) -> Iterator[None]:
    """Words what goes wrong while a file is decoded or copied."""
    try:
        yield
    except UnicodeError:
        remedy = "name its encoding, as in encoding: cp1252 or encoding: utf-16"
        raise CountError(f"{path} is not {job.files.csv.encoding} text; {remedy}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise CountError(f"{path} is cut off, or is no gzip file; export it again") from None
    except OSError as error:
        raise CountError(f"{path} cannot be read or copied: {error.strerror}") from None


def open_plain(path: str) -> TextIO:
    return open(path, encoding="utf-8-sig", newline="")


@contextmanager
def new_file(scratch: Path) -> Iterator[tuple[str, TextIO]]:
    descriptor, name = mkstemp(dir=scratch)
    with open(descriptor, "w", encoding="utf-8", newline="") as file:
        yield name, file


def copied(source: TextIO, scratch: Path) -> str:
    with new_file(scratch) as (name, copy):
        shutil.copyfileobj(source, copy, 2**20)
    return name


def unless_refused(job: Job, read: Callable[[], T], *, may_shrink: bool = False) -> T | None:
    """Gives None if DuckDB refuses, or runs into a limit that fewer files might not."""
    try:
        return read()
    except CountError as error:
        job.connector.raise_if_cancelled()
        if isinstance(error, TooMuchError) and not may_shrink:
            raise
        return None


def keep_as_parquet(job: Job, select: str) -> Path:
    """Copies rows to the temporary folder, so that their text is parsed only once."""
    parquet = job.scratch / f"{uuid4().hex}.parquet"
    target = job.spelling.text_literal(str(parquet))
    job.connector.rows(f"COPY ({select}) TO {target} ({COPY_OPTIONS})")
    return parquet
