"""Gives DuckDB a file of JSON Lines, and says what is wrong with one that it refuses."""

import json
from collections import Counter
from itertools import islice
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

# So many lines tell which keys hold numbers, and which strings that only look like them.
SAMPLE = 100
REMEDY = "export it again, with one JSON object on each line"


class Plain(NamedTuple):
    # The user's file, and the one to read, which may be the same.
    path: str
    text: str


class _Pairs(list[tuple[str, Any]]):
    """An object as it was written, with any key that it has twice."""


def plain_file(job: Job, path: str, scratch: Path) -> Plain:
    job.connector.raise_if_cancelled()
    if not needs_a_copy(job, path):
        return Plain(path, path)
    with naming(job, path), decoded(job, path) as text:
        return Plain(path, copied(text, scratch))


def keys_of_numbers(plain: Plain) -> set[str]:
    """Names the keys that have a number in the first lines of a file that DuckDB has read."""
    keys = set[str]()
    with open_plain(plain.text) as lines:
        for line in islice(lines, SAMPLE):
            pairs = _parsed(line) or ()
            keys.update(key for key, value in pairs if type(value) is float)
    return keys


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
