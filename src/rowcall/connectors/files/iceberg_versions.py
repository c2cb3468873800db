"""Finds the current metadata file in an Iceberg table's folder, or says that it is not known.

A file-system table commits by renaming a file to v12.metadata.json, so its highest file is current.
Under a catalog, a writer first writes 00012-<uuid>.metadata.json and then asks the catalog to
accept it, so the highest file may be that of a failed commit.
"""

import gzip
import re
from collections.abc import Collection
from pathlib import PurePath
from typing import NamedTuple, NoReturn

from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil

from rowcall.connectors.files.job import Job
from rowcall.connectors.files.stores import Store
from rowcall.errors import CountError

# A file that waits to be renamed has only a UUID, which may start with eight digits.
NUMBER = re.compile(r"(?![0-9]{8}-[0-9a-f]{4}-)v?([0-9]+)(?=[-.]|$)")
SUFFIX = re.compile(r"(\.gz)?\.metadata\.json(\.gz)?$")
OF_A_FILE_SYSTEM = re.compile(rf"v[0-9]+{SUFFIX.pattern}")
# Some writers put the number or the name of a version there, after they have committed it.
HINT = "version-hint.text"
START_OF_GZIP = b"\x1f\x8b"


class Version(NamedTuple):
    path: str
    metadata: TableMetadata


def version_in(store: Store, path: str) -> Version:
    with store.open(path) as file:
        data = file.read()
    text = gzip.decompress(data) if data.startswith(START_OF_GZIP) else data
    return Version(path, TableMetadataUtil.parse_raw(text.decode()))


def newest_version(job: Job, root: str) -> Version:
    """Needs proof of the commit, or the user's word. No sign may speak for another version."""
    folder = f"{root}/metadata"
    # The hint comes first, so that a commit in between cannot make it name an unlisted file.
    hint = _hint(job.store, folder)
    listed = (match.name for match in job.store.glob(folder, "*.metadata.json*"))
    names = [name for name in listed if SUFFIX.search(name) and NUMBER.match(name)]
    if not names:
        _refuse(f"The metadata files of {root} have no numbers")
    highest = max(map(_number, names))
    last = [name for name in names if _number(name) == highest]
    hinted = [name for name in last if SUFFIX.sub("", name) == hint]
    newest, *rivals = hinted or last
    if rivals:
        _refuse(f"{root} has several metadata files of its last version")
    is_renamed = all(map(OF_A_FILE_SYSTEM.fullmatch, names))
    is_hinted = bool(hinted) or (hint.isdigit() and int(hint) == highest)
    if NUMBER.match(hint) and not is_hinted:
        # A commit builds on a committed version, so a hint that is two behind is merely old.
        is_old = highest - _number(hint) > (0 if is_renamed else 1)
        if not is_old:
            _refuse(f"The {HINT} of {root} names another version than its last metadata file")
    version = version_in(job.store, f"{folder}/{newest}")
    _refuse_another_history(job, root, version, names)
    if not (is_renamed or is_hinted or job.files.assumes_committed):
        raise CountError(
            f"Only its catalog knows whether the last version of {root} was committed; "
            f"set catalog or assume_committed, or give diff that version: {version.path}"
        )
    return version


def _hint(store: Store, folder: str) -> str:
    if not any(store.glob(folder, HINT)):
        return ""
    with store.open(f"{folder}/{HINT}") as file:
        return SUFFIX.sub("", file.read().decode(errors="replace").strip())


def _refuse_another_history(job: Job, root: str, newest: Version, names: Collection[str]) -> None:
    """Looks at the files that the newest does not descend from, as far back as its log goes.

    Those of failed commits are older than it. But a table that was made again, or registered anew
    at some version, counts on from a lower number.
    """
    entries = newest.metadata.metadata_log
    ancestors = {PurePath(entry.metadata_file).name for entry in entries}
    own_name = PurePath(newest.path).name
    logged = (_number(name) for name in ancestors if NUMBER.match(name))
    first_logged = min(logged, default=_number(own_name) - 1)
    lowest = min(map(_number, names))
    strays = [
        f"{root}/metadata/{name}"
        for name in sorted(set(names) - ancestors - {own_name})
        if _number(name) >= first_logged or _number(name) == lowest
    ]

    def look_at(path: str) -> None:
        stray = version_in(job.store, path).metadata
        if stray.table_uuid != newest.metadata.table_uuid:
            _refuse(f"{root} has the metadata files of several tables")
        is_a_rival = _number(PurePath(path).name) == _number(own_name)
        if stray.last_updated_ms > newest.metadata.last_updated_ms and not is_a_rival:
            _refuse(f"{root} has a later metadata file than that with the highest number")

    job.several_at_once(look_at, strays)


def _number(name: str) -> int:
    found = NUMBER.match(name)
    assert found
    return int(found[1])


def _refuse(why: str) -> NoReturn:
    raise CountError(f"{why}; name its current metadata file in files, or set catalog")
