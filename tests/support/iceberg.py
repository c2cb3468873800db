"""Iceberg tables as pyiceberg writes them, and the delete files that only other engines write."""

import json
import struct
import zlib
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet
from pyiceberg.catalog import load_catalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyroaring import BitMap


class Warehouse:
    """A SQL catalog whose table shop.orders lies in lake/orders."""

    def __init__(self, folder):
        self.folder = folder / "lake" / "orders"
        self.properties = {"name": "lake", "uri": f"sqlite:///{folder}/catalog.db"}
        self.catalog = load_catalog(**self.properties)
        self.catalog.create_namespace("shop")

    def create(self, rows, partition_by=(), **properties):
        location = f"file://{self.folder}"
        table = self.catalog.create_table(
            "shop.orders", rows.schema, location, properties=properties
        )
        if partition_by:
            with table.update_spec() as spec:
                for column, transform in partition_by:
                    spec.add_field(column, transform)
        if len(rows):
            table.append(rows)
        return table


class _DeleteManifest(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES


class _AppendDeletes(_FastAppendFiles):
    def new_manifest_writer(self, spec):
        schema = self._transaction.table_metadata.schema()
        return _DeleteManifest(spec, schema, self.new_manifest_output(), self._snapshot_id, "null")


def commit_deletes(table, data_file, positions, form="parquet"):
    """Deletes rows of a file: by a list of positions, a vector, or as "equality" by their ids."""
    path = Path(data_file.file_path.removeprefix("file://")).with_name(f"{uuid4()}-deletes")
    if form == "vector":
        path.write_bytes(_puffin(data_file.file_path, positions))
    else:
        listed = {"file_path": [data_file.file_path] * len(positions), "pos": positions}
        pa.parquet.write_table(pa.table({"id": positions} if form == "equality" else listed), path)
    is_by_value = form == "equality"
    deletes = DataFile.from_args(
        content=DataFileContent.EQUALITY_DELETES
        if is_by_value
        else DataFileContent.POSITION_DELETES,
        equality_ids=[1] if is_by_value else None,
        file_path=f"file://{path}",
        file_format=FileFormat.PUFFIN if form == "vector" else FileFormat.PARQUET,
        partition=data_file.partition,
        record_count=len(positions),
        file_size_in_bytes=path.stat().st_size,
    )
    deletes.spec_id = data_file.spec_id
    with (
        table.transaction() as transaction,
        _AppendDeletes(Operation.APPEND, transaction, table.io) as snapshot,
    ):
        snapshot.append_data_file(deletes)
    return path


def deletion_vector(positions):
    """Gives the bytes that Delta and Iceberg both store: a length, a bitmap, and its checksum."""
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(positions).serialize()
    return struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))


def _puffin(data_file, positions):
    vector = deletion_vector(positions)
    blob = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
    blob |= {"offset": 4, "length": len(vector), "properties": {"referenced-data-file": data_file}}
    footer = json.dumps({"blobs": [blob]}).encode()
    return b"PFA1" + vector + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
