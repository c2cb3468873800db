"""A Delta table at its current version, whose files and deleted rows `deltalake` names."""

import json
import re
import shutil
from base64 import b85decode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from itertools import compress, count
from operator import not_
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits
from tempfile import mkdtemp
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from deltalake import DeltaTable

from rowcall.connectors.files.job import Job
from rowcall.connectors.files.partitions import BYTES
from rowcall.connectors.files.tables import (
    THROUGH_AN_ENGINE,
    DataFile,
    DateRange,
    Field,
    Nested,
    Table,
    UnknownType,
    date_column_of,
    deleted_rows,
    readable_columns,
    refusal,
)
from rowcall.errors import CountError

KIND = "Delta"
# deltalake lists the files of a table with any feature that it has heard of.
KNOWN_FEATURES = {
    *("timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "deletionVectors", "columnMapping"),
    *("variantType", "variantType-preview", "typeWidening", "typeWidening-preview"),
}
# Delta's types that DuckDB spells otherwise.
TYPES = {
    "byte": "TINYINT",
    "binary": BYTES,
    "timestamp": "TIMESTAMPTZ",
    "timestamp_ntz": "TIMESTAMP",
}
SAME_TYPES = re.compile(r"string|long|integer|short|float|double|boolean|date|decimal\(\d+, ?\d+\)")
CHECKPOINT = re.compile(
    r"(?P<version>\d{20})\.checkpoint\.(\d{10}\.(?P<parts>\d{10})\.|[\w-]+\.)?(parquet|json)"
)
# In the log, Spark writes a partition's bytes as UTF-8. delta-rs spells each out, as in \u00FF.
SPELT_OUT_BYTES = re.compile(rb"(\\u00[0-9A-F]{2})+")
# The log names the file of a deletion vector by its folder and a UUID in Z85, a kind of Base85.
UUID_LENGTH = 20
Z85_TO_BASE85 = str.maketrans(
    f"{digits}{ascii_lowercase}{ascii_uppercase}.-:+=^!/*?&<>()[]{{}}@%$#",
    f"{digits}{ascii_uppercase}{ascii_lowercase}!#$%&()*+-;<=>?@^_`{{|}}~",
)


def current_version(job: Job, root: str) -> Table:
    log = _Log(job, root)
    try:
        return job.connector.apart_from_sql(log.table)
    except CountError:
        raise
    except Exception as error:
        # Its words may quote the log, which has values of partitions and each file's extremes.
        raise CountError(
            f"The log of {root} cannot be read ({type(error).__name__}); see that it and its "
            f"deletion vectors are whole and readable, or {THROUGH_AN_ENGINE}"
        ) from None


class _Log:
    """Gives deltalake a copy of a log in a bucket, so that one client reads all of the bucket."""

    def __init__(self, job: Job, root: str) -> None:
        self._job = job
        self._root = root
        self._folder = Path(mkdtemp(dir=job.scratch) if job.store.is_remote else root)

    def table(self) -> Table:
        job = self._job
        root = self._root
        if job.store.is_remote:
            self._fetch(f"_delta_log/{name}" for name in self._current_names())
        table = DeltaTable(self._folder)
        features = set(table.protocol().reader_features or ())
        if unknown := features - KNOWN_FEATURES:
            raise refusal(KIND, root, f"the feature {min(unknown)}")
        added = _AddedFiles(table)
        if any(re.match(r"\w+:/|/", name) for name in added.names):
            raise refusal(KIND, root, "files outside its folder, as a shallow clone has")
        metadata = table.metadata()
        mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        fields = {field["name"]: field for field in json.loads(table.schema().to_json())["fields"]}
        columns = readable_columns(job, KIND, root, fields, lambda field: _column(field, mode))
        dated = date_column_of(job, columns)
        if not dated:
            ranges = [DateRange()] * len(added.names)
        elif dated.name in metadata.partition_columns:
            ranges = [
                DateRange(value, value, value is None) for value in added[f"partition.{dated.name}"]
            ]
        else:
            ranges = added.ranges(_physical_name(fields[dated.name], mode))
        partitions = {name: added[f"partition.{name}"] for name in metadata.partition_columns}
        files = {}
        for place, name in enumerate(added.names):
            constants = {column: _value(values[place]) for column, values in partitions.items()}
            files[f"{root}/{name}"] = DataFile(columns, constants, ranges[place])
        has_vectors = any(added["deletion_vector.storageType"])
        if has_vectors and any(feature.startswith("typeWidening") for feature in features):
            what = "both deletion vectors and type widening"
            raise refusal(KIND, root, what, f"purge the vectors, or {THROUGH_AN_ENGINE}")
        return Table(
            root=root,
            store=job.store,
            files=files,
            date_column=dated.name if dated else None,
            deleted=deleted_rows(job, self._deleted(table, added)) if has_vectors else None,
            sql_for_people=f"delta_scan({job.spelling.text_literal(root)})",
        )

    def _deleted(self, table: DeltaTable, added: "_AddedFiles") -> Iterator[tuple[str, list[int]]]:
        kinds = added["deletion_vector.storageType"]
        if self._job.store.is_remote:
            if "p" in kinds:
                raise refusal(KIND, self._root, "deletion vectors outside its folder")
            vectors = zip(kinds, added["deletion_vector.pathOrInlineDv"], strict=True)
            self._fetch({_file_of_vector(text) for kind, text in vectors if kind == "u"})
        sizes = zip(added.names, added["deletion_vector.cardinality"], strict=True)
        expected = {name: size for name, size in sizes if size}
        folder = unquote(table.table_uri).rstrip("/")
        for batch in table.deletion_vectors():
            for row in range(batch.num_rows):
                name = unquote(batch["filepath"][row].as_py()).removeprefix(f"{folder}/")
                are_kept = batch["selection_vector"][row].as_py()
                positions = list(compress(count(), map(not_, are_kept)))
                if len(positions) != expected.pop(name, 0):
                    raise ValueError
                yield f"{self._root}/{name}", positions
        if expected:
            raise ValueError

    def _current_names(self) -> list[str]:
        """Names the log's files from its last checkpoint on."""
        found = self._job.store.glob(f"{self._root}/_delta_log", "**")
        names = [match.name for match in found if not match.is_folder]
        first = _last_whole_checkpoint(names)
        versions = [name for name in names if re.fullmatch(r"\d{20}\.[^/]*(json|parquet)", name)]
        sidecars = [name for name in names if re.fullmatch(r"_sidecars/[^/]+", name)]
        return [*(name for name in versions if int(name[:20]) >= first), *sidecars]

    def _fetch(self, names: Iterable[str]) -> None:
        def fetch(name: str) -> None:
            copy = self._folder / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            with self._job.store.open(f"{self._root}/{name}") as remote, copy.open("wb") as local:
                shutil.copyfileobj(remote, local)

        self._job.several_at_once(fetch, names)


class _AddedFiles:
    """What the log says of each current file, by deltalake's name for it."""

    def __init__(self, table: DeltaTable) -> None:
        self._facts = table.get_add_actions(flatten=True)
        self.names = [unquote(path) for path in self._facts["path"].to_pylist()]

    def __getitem__(self, fact: str) -> list[Any]:
        if fact not in self._facts.column_names:
            return [None] * len(self.names)
        return list(self._facts[fact].to_pylist())

    def ranges(self, column: str) -> list[DateRange]:
        facts = [self[f"{fact}.{column}"] for fact in ("min", "max", "null_count")]
        return [
            DateRange(least, _rounded_up(greatest), nulls != 0)
            for least, greatest, nulls in zip(*facts, strict=True)
        ]


def _rounded_up(greatest: date | None) -> date | None:
    """The log cuts a time down to its millisecond."""
    if not isinstance(greatest, datetime):
        return greatest
    return greatest + timedelta(milliseconds=1) if greatest.year < date.max.year else None


def _last_whole_checkpoint(names: Iterable[str]) -> int:
    """Gives the version of the last checkpoint that has all of its parts, or else 0."""
    found = filter(None, map(CHECKPOINT.fullmatch, names))
    parts = Counter((int(match["version"]), int(match["parts"] or 1)) for match in found)
    return max((version for (version, all_), has in parts.items() if has >= all_), default=0)


def _file_of_vector(text: str) -> str:
    folder = text[:-UUID_LENGTH]
    if not re.fullmatch(r"[\w-]*", folder):
        raise ValueError
    uuid = UUID(bytes=b85decode(text[-UUID_LENGTH:].translate(Z85_TO_BASE85)))
    return f"{folder}/deletion_vector_{uuid}.bin".lstrip("/")


def _column(field: Mapping[str, Any], mode: str) -> Field:
    column = _member(field, mode)
    if mode == "id":
        return column._replace(stored_as=field["metadata"]["delta.columnMapping.id"])
    return column


def _physical_name(field: Mapping[str, Any], mode: str) -> str:
    is_mapped = mode != "none" and "metadata" in field
    return str(
        field["metadata"]["delta.columnMapping.physicalName"] if is_mapped else field["name"]
    )


def _member(field: Mapping[str, Any], mode: str) -> Field:
    def nested(kind: Nested, members: Iterable[Mapping[str, Any]]) -> Field:
        own = tuple(_member(member, mode) for member in members)
        return Field(field["name"], kind, _physical_name(field, mode), own)

    match field["type"]:
        case {"fields": fields}:
            return nested(Nested.STRUCT, fields)
        case {"elementType": element}:
            return nested(Nested.LIST, [{"name": "element", "type": element}])
        case {"keyType": key, "valueType": value}:
            return nested(
                Nested.MAP, [{"name": "key", "type": key}, {"name": "value", "type": value}]
            )
        case kind if kind in TYPES or SAME_TYPES.fullmatch(kind):
            return Field(field["name"], TYPES.get(kind, kind.upper()), _physical_name(field, mode))
    raise UnknownType(field["type"])


def _value(of_partition: object) -> object:
    """To Delta, an empty value of a partition column is NULL."""
    if isinstance(of_partition, bytes) and SPELT_OUT_BYTES.fullmatch(of_partition):
        return bytes.fromhex(of_partition.decode().replace("\\u00", ""))
    return None if of_partition in ("", b"") else of_partition
