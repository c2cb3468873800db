"""Gives DuckDB a file of JSON Lines, and says what is wrong with one that it refuses."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rowcall.connectors.files.csv_layout import BOM, LONGEST_ROW
from rowcall.connectors.files.job import Job
from rowcall.connectors.files.text_files import (
    copied,
    decoded,
    naming,
    needs_a_copy,
    new_file,
    open_plain,
)
from rowcall.errors import CountError

# So many characters at the start of each file are looked at before DuckDB reads it.
SAMPLE = 2**15
REMEDY = "export it again, with one JSON object on each line"


class Plain(NamedTuple):
    # The user's file, and the one to read, which may be the same.
    path: str
    text: str


class FirstKeys(NamedTuple):
    """The keys in the first lines of some files, and the length of the longest such line."""

    keys: set[str]
    # DuckDB gives a number as it gives a string that only looks like one.
    of_numbers: set[str]
    longest_line: int = 0


class _Pairs(list[tuple[str, Any]]):
    """An object as it was written, with any key that it has twice."""


def plain_file(job: Job, path: str, scratch: Path) -> Plain:
    job.connector.raise_if_cancelled()
    if not needs_a_copy(job, path):
        return Plain(path, path)
    with naming(job, path), decoded(job, path) as text:
        return Plain(path, copied(text, scratch))


def first_keys(files: Iterable[Plain]) -> FirstKeys:
    found = FirstKeys(set(), set())
    longest = 0
    for file in files:
        # What is wrong with a file is said once DuckDB has refused it.
        with suppress(OSError, UnicodeError), open_plain(file.text) as text:
            for line in text.read(SAMPLE).split("\n"):
                longest = max(longest, len(line.encode()))
                for key, value in _parsed(line) or ():
                    found.keys.add(key)
                    if isinstance(value, float):
                        found.of_numbers.add(key)
    return found._replace(longest_line=longest)


def tidied(job: Job, plain: Plain, scratch: Path) -> Plain:
    """Goes through a file that DuckDB has refused, and raises an error for its first bad line.

    If it has none, DuckDB has minded only a BOM or its line endings, and gets a copy without those.
    """
    with naming(job, plain.path), open_plain(plain.text) as file, new_file(scratch) as (name, copy):
        lines = iter(lambda: file.readline(LONGEST_ROW + 1), "")
        for number, typed in enumerate(lines, start=1):
            job.connector.raise_if_cancelled()
            # Files that were joined may each have had a BOM.
            if line := typed.lstrip(BOM).strip(" \t\r\n"):
                if fault := _fault(job, line, is_too_long=len(typed.encode()) > LONGEST_ROW):
                    raise CountError(f"{plain.path}: line {number} {fault}")
                copy.write(f"{line}\n")
    return plain._replace(text=name)


def _fault(job: Job, line: str, *, is_too_long: bool) -> str | None:
    """Says what is wrong with a line, without quoting it."""
    if is_too_long:
        return f"is longer than {LONGEST_ROW // 10**6} MB; {REMEDY}"
    pairs = _parsed(line)
    if pairs is None:
        return f"is cut off, or is no JSON object; {REMEDY}"
    names = Counter(key.casefold() for key, _ in pairs if job.wanted.needs(key))
    if any(times > 1 for times in names.values()):
        return "has a key twice, perhaps in another letter case; export it again with only one"
    try:
        if "\\u" in line:
            json.dumps(pairs, ensure_ascii=False).encode()
    except UnicodeError:
        return "has half of a character, such as \\ud83d alone; export it again"
    return None


def _parsed(line: str) -> _Pairs | None:
    try:
        value = json.loads(line, object_pairs_hook=_Pairs, parse_int=float)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, _Pairs) else None
