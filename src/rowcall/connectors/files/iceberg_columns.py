"""Says where each file of an Iceberg table has the table's columns, and which dates."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any
from uuid import UUID

from pyiceberg import transforms, types
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFile as ListedFile
from pyiceberg.schema import Schema, index_by_id
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.utils import datetime as times

from rowcall.connectors.files.job import Job
from rowcall.connectors.files.partitions import BYTES
from rowcall.connectors.files.stores import Store
from rowcall.connectors.files.tables import (
    DataFile,
    DateRange,
    Field,
    Nested,
    UnknownType,
    date_column_of,
    readable_columns,
)

KIND = "Iceberg"
# Iceberg's types that DuckDB spells otherwise, by the start of their names.
TYPES = {"binary": BYTES, "fixed": BYTES, "timestamptz_ns": "TIMESTAMPTZ"}
SAME_TYPES = (
    *("boolean", "int", "long", "float", "double", "decimal", "string", "uuid"),
    *("date", "time", "timestamp", "timestamptz", "timestamp_ns"),
)
# Manifests hold these types as numbers or bytes.
VALUES: dict[str, Callable[[Any], Any]] = {
    "date": times.days_to_date,
    "time": times.micros_to_time,
    "timestamp": times.micros_to_timestamp,
    "timestamptz": times.micros_to_timestamptz,
    "timestamp_ns": lambda nanos: (
        f"{times.micros_to_timestamp(nanos // 1000):%F %T.%f}{nanos % 1000:03}"
    ),
    "timestamptz_ns": lambda nanos: times.micros_to_timestamptz(nanos // 1000),
    "uuid": lambda value: UUID(bytes=value) if isinstance(value, bytes) else value,
}
EPOCH = datetime(1970, 1, 1)
# When the partition of each number starts, in UTC.
STARTS: dict[type, Callable[[int], datetime]] = {
    transforms.HourTransform: lambda hours: EPOCH + timedelta(hours=hours),
    transforms.DayTransform: lambda days: EPOCH + timedelta(days=days),
    transforms.MonthTransform: lambda months: datetime(1970 + months // 12, 1 + months % 12, 1),
    transforms.YearTransform: lambda years: datetime(1970 + years, 1, 1),
}


class Columns:
    def __init__(self, job: Job, root: str, metadata: TableMetadata, store: Store) -> None:
        self._job = job
        self._root = root
        self._metadata = metadata
        self._store = store
        self._schema = metadata.schema()
        self._specs = metadata.specs()
        self._by_id = self._columns(None)
        self.dated = date_column_of(job, self._by_id)

    def of_files(self, listed: Mapping[str, ListedFile]) -> dict[str, DataFile]:
        stored = [self._by_id] * len(listed)
        if self._metadata.name_mapping() or self._has_renamed_members():
            # DuckDB knows only a whole column by its id, and only in a file that has ids.
            by_names = cache(lambda names: self._columns(dict(names)))
            stored = list(map(by_names, self._job.several_at_once(self._names_in, listed)))
        return {
            path: DataFile(columns, self._constants(file), self._dates(file))
            for (path, file), columns in zip(listed.items(), stored, strict=True)
        }

    def _columns(self, names: Mapping[int, str] | None) -> tuple[Field, ...]:
        """Gives the columns by their ids, or else by the names that one file has for the ids."""

        def column(field: types.NestedField) -> Field:
            found = _field(field, names)
            return found._replace(stored_as=field.field_id) if names is None else found

        fields = {field.name: field for field in self._schema.fields}
        return readable_columns(self._job, KIND, self._root, fields, column)

    def _has_renamed_members(self) -> bool:
        """Tells whether a member of a needed struct had another name, or its name another id."""
        needed = [field for field in self._schema.fields if self._job.wanted.needs(field.name)]
        for schema in self._metadata.schemas:
            earlier = {field.field_id: field for field in schema.fields}
            for field in (field for field in needed if field.field_id in earlier):
                now = _members(field)
                then = _members(earlier[field.field_id])
                same = now.items() & then.items()
                ids = now.keys() & then.keys()
                names = {*now.values()} & {*then.values()}
                if len(ids) > len(same) or len(names) > len(same):
                    return True
        return False

    def _names_in(self, path: str) -> frozenset[tuple[int, str]]:
        """Gives a file's own name for each id, which takes reading its footer."""
        from pyarrow.parquet import read_schema
        from pyiceberg.io.pyarrow import pyarrow_to_schema

        with self._store.open_at_random(path) as file:
            stored = read_schema(file)
        mapping = self._metadata.name_mapping()
        schema = pyarrow_to_schema(stored, mapping, downcast_ns_timestamp_to_us=True)
        return frozenset((id_, field.name) for id_, field in index_by_id(schema).items())

    def _constants(self, file: ListedFile) -> dict[str, object]:
        """A file that was added from Hive has such a partition's value only in the manifest."""
        columns = {field.field_id: field for field in self._schema.fields}
        constants = {}
        for place, partition in enumerate(self._specs[file.spec_id].fields):
            column = columns.get(partition.source_id)
            if column and isinstance(partition.transform, transforms.IdentityTransform):
                constants[column.name] = _value(column.field_type, file.partition[place])
        return constants

    def _dates(self, file: ListedFile) -> DateRange:
        """Goes by the file's extremes, or by its partition if its writer has kept none."""
        if not self.dated:
            return DateRange()
        column = self._schema.find_field(self.dated.stored_as)
        id_ = column.field_id
        kind = column.field_type
        assert isinstance(kind, types.PrimitiveType)
        # Python has no date beyond the year 9999.
        with suppress(OverflowError, ValueError):
            bounds = [(own or {}).get(id_) for own in (file.lower_bounds, file.upper_bounds)]
            if bounds[0] and bounds[1]:
                first, last = (_value(kind, from_bytes(kind, bound)) for bound in bounds if bound)
                return DateRange(first, last, (file.null_value_counts or {}).get(id_) != 0)
            for place, partition in enumerate(self._specs[file.spec_id].fields):
                number = file.partition[place]
                if partition.source_id != id_ or number is None:
                    continue
                if isinstance(partition.transform, transforms.IdentityTransform):
                    return DateRange(_value(kind, number), _value(kind, number), False)
                if start := STARTS.get(type(partition.transform)):
                    last = start(number + 1) - timedelta.resolution
                    return DateRange(_as(kind, start(number)), _as(kind, last), False)
        return DateRange()


def _as(kind: types.IcebergType, moment: datetime) -> date:
    if isinstance(kind, types.DateType):
        return moment.date()
    return moment if isinstance(kind, types.TimestampType) else moment.replace(tzinfo=UTC)


def _value(kind: types.IcebergType, listed: Any) -> Any:
    convert = VALUES.get(str(kind))
    return convert(listed) if convert and isinstance(listed, int | bytes) else listed


def _members(column: types.NestedField) -> dict[int, str]:
    """Gives the name of each member from its column on, such as lines.element.sku, by its id."""
    alone = Schema(column.model_copy(update={"name": "column"}))
    return {id_: str(alone.find_column_name(id_)) for id_ in alone.field_ids}


def _field(field: types.NestedField, names: Mapping[int, str] | None) -> Field:
    # A file that lacks the id may have an earlier column of this name.
    absent = f"rowcall_absent_{field.field_id}"
    stored_as = field.name if names is None else names.get(field.field_id, absent)

    def nested(kind: Nested, *members: types.NestedField) -> Field:
        if any(member.initial_default is not None for member in members):
            raise UnknownType("struct with a default")
        own = tuple(_field(member, names) for member in members)
        if kind is not Nested.STRUCT:
            own = tuple(member._replace(stored_as=member.name) for member in own)
        return Field(field.name, kind, stored_as, own)

    kind = field.field_type
    if isinstance(kind, types.StructType):
        return nested(Nested.STRUCT, *kind.fields)
    if isinstance(kind, types.ListType):
        return nested(Nested.LIST, kind.element_field)
    if isinstance(kind, types.MapType):
        return nested(Nested.MAP, kind.key_field, kind.value_field)
    family = str(kind).partition("(")[0].partition("[")[0]
    if family not in (*TYPES, *SAME_TYPES):
        raise UnknownType(kind)
    default = _value(kind, field.initial_default)
    return Field(field.name, TYPES.get(family, str(kind).upper()), stored_as, default=default)
