"""An Iceberg table at its current snapshot, whose files and deleted rows `pyiceberg` names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from io import BytesIO
from typing import NoReturn

from pyiceberg.avro.decoder import new_decoder
from pyiceberg.avro.file import META_SCHEMA, AvroFileHeader
from pyiceberg.avro.resolver import construct_reader
from pyiceberg.io import FileIO, InputFile
from pyiceberg.manifest import DataFile as ListedFile
from pyiceberg.manifest import FileFormat
from pyiceberg.table import DataScan, FileScanTask

from rowcall.config.file_settings import with_plain_scheme
from rowcall.connectors.files.iceberg_catalog import load_table
from rowcall.connectors.files.iceberg_columns import KIND, Columns
from rowcall.connectors.files.iceberg_versions import Version, newest_version, version_in
from rowcall.connectors.files.job import Job
from rowcall.connectors.files.stores import Store
from rowcall.connectors.files.tables import THROUGH_AN_ENGINE, Table, deleted_rows, refusal
from rowcall.errors import CountError


def current_version(job: Job, root: str, metadata_file: str | None = None) -> Table:
    """Reads the table in a folder, which may have been moved there."""

    def read() -> Table:
        version = (
            version_in(job.store, metadata_file) if metadata_file else newest_version(job, root)
        )
        snapshot = version.metadata.current_snapshot()
        written_to = _plain(snapshot.manifest_list).rsplit("/", 2)[0] if snapshot else root

        def located(location: str) -> str:
            path = _plain(location)
            if path.startswith(f"{written_to}/"):
                return root + path.removeprefix(written_to)
            if not path.startswith(f"{job.files.bucket or ''}/"):
                raise refusal(KIND, root, "files in another bucket", "set catalog")
            return path

        return _table(job, root, version, _Files(job.store, located))

    return _guarded(job, root, read)


def from_catalog(job: Job) -> Table:
    name = job.files.typed

    def read() -> Table:
        table, store = load_table(job)
        return _table(
            job, name, Version(table.metadata_location, table.metadata), _Files(store, str)
        )

    return _guarded(job, name, read)


def _guarded(job: Job, root: str, read: Callable[[], Table]) -> Table:
    try:
        return job.connector.apart_from_sql(read)
    except CountError:
        raise
    except Exception as error:
        if "equality deletes" in str(error):
            remedy = f"compact it, or {THROUGH_AN_ENGINE}"
            raise refusal(KIND, root, "equality deletes", remedy) from None
        # Its words may quote a manifest, which has values of partitions and each file's extremes.
        raise CountError(
            f"The metadata of {root} cannot be read ({type(error).__name__}); "
            f"see that it is whole and readable, or {THROUGH_AN_ENGINE}"
        ) from None


def _plain(location: str) -> str:
    return with_plain_scheme(re.sub("^file:(//)?", "", location))


def _table(job: Job, root: str, version: Version, io: "_Files") -> Table:
    tasks = list(DataScan(table_metadata=version.metadata, io=io).plan_files())
    if foreign := {task.file.file_format for task in tasks} - {FileFormat.PARQUET}:
        raise refusal(KIND, root, f"{foreign.pop().name} files")
    listed = {io.located(task.file.file_path): task.file for task in tasks}
    if len(listed) < len(tasks):
        raise refusal(KIND, root, "a file that is listed twice")
    columns = Columns(job, root, version.metadata, io.store)
    has_deletes = any(task.delete_files for task in tasks)
    return Table(
        root=root,
        store=io.store,
        files=columns.of_files(listed),
        date_column=columns.dated.name if columns.dated else None,
        deleted=deleted_rows(job, _deleted(io, tasks)) if has_deletes else None,
        sql_for_people=f"iceberg_scan({job.spelling.text_literal(version.path)})",
    )


def _deleted(io: "_Files", tasks: Sequence[FileScanTask]) -> Iterator[tuple[str, list[int]]]:
    """Reads one delete file at a time. pyiceberg's public scan would hold all, and all rows."""
    from pyiceberg.io.pyarrow import _read_deletes

    applying = defaultdict[ListedFile, set[str]](set)
    for task in tasks:
        for delete_file in task.delete_files:
            applying[delete_file].add(task.file.file_path)
    for delete_file, locations in applying.items():
        for location, positions in _read_deletes(io, delete_file).items():
            if location in locations:
                yield io.located(location), positions.to_pylist()


class _Files(FileIO):
    """Lets pyiceberg read from a store, so that one client reads all of a bucket."""

    def __init__(self, store: Store, located: Callable[[str], str]) -> None:
        super().__init__()
        self.store = store
        # Gives the path in the store of a location that the metadata names.
        self.located = located

    def new_input(self, location: str) -> InputFile:
        path = self.located(location)
        with closing(self.store.open(path)) as file:
            data = file.read()
        if path.endswith(".avro") and not data.endswith(_avro_header(data).sync):
            # pyiceberg would take it for a shorter list.
            raise CountError(f"{path} is cut off; restore it")
        return _Fetched(location, data)

    def new_output(self, location: str) -> NoReturn:
        raise PermissionError

    def delete(self, location: object) -> NoReturn:
        raise PermissionError


def _avro_header(data: bytes) -> AvroFileHeader:
    header: AvroFileHeader = construct_reader(META_SCHEMA, {-1: AvroFileHeader}).read(
        new_decoder(data)
    )
    return header


class _Fetched(InputFile):
    def __init__(self, location: str, data: bytes) -> None:
        super().__init__(location)
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> BytesIO:
        return BytesIO(self._data)
