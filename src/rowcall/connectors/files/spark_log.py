"""Reads which files a Spark stream has committed. Its folder also holds those of failed batches.

The log has a file for each batch, named by its number: a version, then a line of JSON for each
data file. A batch's file that ends in .compact repeats all earlier ones, which may then be deleted.
"""

import io
import json
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from rowcall.connectors.files.job import Job
from rowcall.errors import CountError

LOG = "_spark_metadata"
BATCH = re.compile(r"(?P<number>[0-9]+)(?P<compact>\.compact)?")
VERSION = "v1"


def committed_files(job: Job, root: str) -> set[str]:
    """Gives the names of the stream's files, from its folder."""
    log = f"{root}/{LOG}"
    batches = job.several_at_once(lambda path: _actions(job, path), _current_batches(job, log))
    actions = [action for batch in batches for action in batch]
    added = {path for kind, path in actions if kind == "add"}
    deleted = {path for kind, path in actions if kind == "delete"}
    return {_name_below(root, path) for path in added - deleted}


def _current_batches(job: Job, log: str) -> Iterator[str]:
    """Yields the log's files from the last compact one on, and raises if one is missing."""
    matches = filter(None, (BATCH.fullmatch(found.name) for found in job.store.glob(log, "*")))
    by_number = {int(match["number"]): match for match in matches}
    first = max((number for number, match in by_number.items() if match["compact"]), default=0)
    for number in range(first, max(by_number, default=0) + 1):
        if number not in by_number:
            raise CountError(
                f"The log of a Spark stream, {log}, lacks batch {number}, so it is unknown which "
                "files count; run again once the stream has committed it, or restore the log"
            )
        yield f"{log}/{by_number[number][0]}"


def _actions(job: Job, path: str) -> list[tuple[str, str]]:
    """Gives what a batch did, `add` or `delete`, with the path of each file that it did it to."""
    try:
        with io.TextIOWrapper(job.store.open(path), "utf-8") as lines:
            if lines.readline().strip() != VERSION:
                raise ValueError
            return [_action(line) for line in lines]
    except (ValueError, LookupError, TypeError, AttributeError, OSError):
        raise CountError(
            f"{path} is cut off, or is no log of a Spark stream in version {VERSION}, so it is "
            "unknown which files count; restore it"
        ) from None


def _action(line: str) -> tuple[str, str]:
    entry = json.loads(line)
    if entry["action"] not in ("add", "delete"):
        raise ValueError
    return entry["action"], unquote(urlsplit(entry["path"]).path)


def _name_below(root: str, written_to: str) -> str:
    """Gives a file's name from the stream's folder, which may have moved since it was written.

    Spark puts only partitions, such as day=1, between the two. But the folder itself may be named
    like one.
    """
    path = PurePosixPath(written_to)
    partitions = _partitions_at_end(path.parent)
    of_root = _partitions_at_end(PurePosixPath(root))
    if partitions[: len(of_root)] == of_root:
        partitions = partitions[len(of_root) :]
    return "/".join([*partitions, path.name])


def _partitions_at_end(folder: PurePosixPath) -> list[str]:
    return list(takewhile(lambda name: "=" in name, reversed(folder.parts)))[::-1]
