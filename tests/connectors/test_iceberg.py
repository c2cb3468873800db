"""An Iceberg table gives its current rows or an error, however it is named."""

import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet
import pytest
from pyiceberg.transforms import (
    DayTransform,
    HourTransform,
    IdentityTransform,
    MonthTransform,
    YearTransform,
)
from pyiceberg.types import LongType, StringType

from tests.support.buckets import KEY, SECRET
from tests.support.files import compare, export
from tests.support.iceberg import Warehouse, commit_deletes
from tests.support.lakes import FIRST, SECOND, assert_has, compared_with, orders
from tests.support.project import at, but_history, by_day, counts

pytestmark = pytest.mark.usefixtures("slow")
BARE_FOLDER = "lake/orders"
FOLDER = {"files": BARE_FOLDER, "assume_committed": True}
BY_DAY = [("day", IdentityTransform())]
THREE = orders(*((number, FIRST, "new") for number in (1, 2, 3)))


@pytest.fixture
def warehouse(project):
    return Warehouse(project.folder)


def in_catalog(warehouse, name="shop.orders", **properties):
    return {"files": name, "catalog": warehouse.properties | properties}


def files_of(table):
    return [task.file for task in table.scan().plan_files()]


def error_of(project, side, **keys):
    compare(project, side, allow_empty=True, **keys)
    (result,) = project.run()
    assert result.verdict == "error"
    return result.detail


@pytest.mark.parametrize("way", ["folder", "metadata file", "catalog", "pattern", "moved"])
def test_after_appends_a_delete_and_a_merge_only_the_current_rows_count(project, warehouse, way):
    table = warehouse.create(THREE, BY_DAY)
    table.append(orders((4, SECOND, "new"), (5, None, "new")))
    table.delete("id = 2")
    table.upsert(orders((1, FIRST, "paid"), (6, SECOND, "new")), join_cols=["id"])
    if way == "moved":
        warehouse.folder.rename(project.folder / "elsewhere")
    side = {
        "folder": FOLDER,
        "metadata file": table.metadata_location.removeprefix("file://"),
        "catalog": in_catalog(warehouse),
        "pattern": FOLDER | {"files": f"{BARE_FOLDER}/data/**/*.parquet"},
        "moved": FOLDER | {"files": "elsewhere"},
    }[way]
    new = (3, FIRST), (4, SECOND), (5, None), (6, SECOND)
    assert_has(project, side, orders((1, FIRST, "paid"), *((*row, "new") for row in new)))


def test_a_metadata_file_gives_the_table_as_it_was_then(project, warehouse):
    table = warehouse.create(THREE)
    earlier = table.metadata_location.removeprefix("file://")
    table.delete()
    assert_has(project, earlier, THREE)
    compared_with(project, THREE, FOLDER)
    assert by_day(project.run(), "verdict", "target") == {"total": ("failed", 0)}


@pytest.mark.parametrize("form", ["parquet", "vector"])
def test_rows_in_delete_files_do_not_count(project, warehouse, form):
    table = warehouse.create(THREE, BY_DAY)
    (first,) = files_of(table)
    table.append(orders((4, FIRST, "new"), (5, FIRST, "new")))
    commit_deletes(table, first, [0], form)
    last = commit_deletes(table, first, [0, 2], form)
    left = orders(*((number, FIRST, "new") for number in (2, 4, 5)))
    assert_has(project, FOLDER, left)
    assert_has(project, in_catalog(warehouse), left)
    last.unlink()
    assert last.name in error_of(project, FOLDER)


def test_equality_deletes_are_an_error(project, warehouse):
    table = warehouse.create(THREE)
    commit_deletes(table, *files_of(table), [2], "equality")
    assert "has equality deletes" in error_of(project, FOLDER)


def test_columns_are_known_by_their_ids_after_a_change_of_schema(project, warehouse):
    table = warehouse.create(pa.table({"id": pa.array([1], pa.int32()), "a": ["a"], "b": ["b"]}))
    with table.update_schema() as schema:
        schema.update_column("id", LongType())
        schema.delete_column("a")
        schema.rename_column("b", "c")
    with table.update_schema() as schema:
        schema.add_column("a", StringType())
    table.append(pa.table({"id": [2**40], "c": ["y"], "a": ["x"]}))
    assert_has(project, FOLDER, pa.table({"id": [1, 2**40], "c": ["b", "y"], "a": [None, "x"]}))


def test_so_are_the_members_of_structs(project, warehouse):
    def rows(*members):
        ids = range(1, len(members) + 1)
        return pa.table({"id": ids, "to": members, "lines": [[member] for member in members]})

    table = warehouse.create(rows({"a": "a", "b": "b"}))
    for column in ("to", "lines"):
        with table.update_schema() as schema:
            schema.delete_column((column, "a"))
            schema.rename_column((column, "b"), "c")
        with table.update_schema() as schema:
            schema.add_column((column, "a"), StringType())
    expected = rows({"c": "b", "a": None}, {"c": "y", "a": "x"})
    table.append(expected.take([1]))
    assert_has(project, FOLDER, expected)


def test_files_without_ids_go_by_the_tables_name_mapping(project, warehouse):
    table = warehouse.create(THREE[:0])
    pa.parquet.write_table(THREE, project.folder / "added.parquet")
    table.add_files([f"file://{project.folder}/added.parquet"])
    with table.update_schema() as schema:
        schema.rename_column("status", "state")
    later = orders((4, SECOND, "paid")).rename_columns({"status": "state"})
    table.append(later)
    assert_has(
        project, FOLDER, pa.concat_tables([THREE.rename_columns({"status": "state"}), later])
    )


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_each_type_is_read_from_files_and_from_partitions(project, warehouse, is_partitioned):
    moment = datetime(2026, 5, 1, 23, 30, 0, 1)
    plain = {
        "shop": ["a/b %20=é", "", None],
        "made": pa.array([moment, moment, None], pa.timestamp("us", "UTC")),
        "wall": [moment, moment, None],
        "hour": [time(1, 2, 3), time(0), None],
        "rate": pa.array([Decimal("0.19"), Decimal("-1"), None], pa.decimal128(5, 2)),
        "flag": [True, False, None],
        "raw": [b"\xff", b"", None],
    }
    others = {
        "id": [1, 2, 3],
        "filename": ["x.csv", None, None],
        "ratio": pa.array([0.1, 0.2, None], pa.float32()),
        "uuid": pa.array([UUID(int=7).bytes, None, None], pa.uuid()),
        "tags": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int32())),
    }
    rows = pa.table(plain | others)
    warehouse.create(rows, [(name, IdentityTransform()) for name in plain if is_partitioned])
    assert_has(project, FOLDER, rows)


def test_each_day_is_whole_after_a_change_of_partitions(project, warehouse, against):
    rows = [(number, (FIRST, SECOND, None)[number % 3], "new") for number in range(9)]
    table = warehouse.create(orders(*rows[:3]))
    for start, transform in ((3, IdentityTransform()), (6, MonthTransform())):
        with table.update_spec() as spec:
            for field in table.spec().fields:
                spec.remove_field(field.name)
            spec.add_field("day", transform)
        table.append(orders(*rows[start : start + 3]))
    against(FOLDER, rows, key="id")
    results = project.run(start=FIRST, end=SECOND)
    assert counts(results) == dict.fromkeys((FIRST, SECOND, "undated"), (3, 3))


@pytest.mark.parametrize("metrics", ["full", "none"])
@pytest.mark.parametrize("transform", [HourTransform(), DayTransform(), YearTransform()], ids=str)
def test_a_night_opens_only_the_files_of_its_days(project, warehouse, transform, metrics):
    # The business day in Auckland is from 12:00 to 12:00 in UTC, and so lies in two partitions.
    start = datetime(2025, 12, 31, 12, tzinfo=UTC)
    last = start + timedelta(days=1, microseconds=-1)
    made = [start.replace(year=2023), start, last, None, start.replace(year=2028)]
    rows = pa.table({"id": range(5), "made": made})
    table = warehouse.create(
        rows, [("made", transform)], **{"write.metadata.metrics.default": metrics}
    )
    for path in warehouse.folder.glob("data/*=202[38]*/*"):
        path.unlink()
    assert len(files_of(table)) == 5
    compared_with(project, rows, FOLDER, date_column="made", timezone="Etc/GMT-12")
    assert counts(project.run("2026-01-01")) == {"2026-01-01": (2, 2), "undated": (1, 1)}
    assert project.run("2024-01-01")[0].verdict == "error"


def test_history_finds_an_old_day_that_has_lost_a_row(project, warehouse, against):
    days = [str(date(2026, 3, 1) + timedelta(days=number)) for number in range(62)]
    rows = [(2 * number + i, day, "new") for number, day in enumerate(days) for i in (0, 1)]
    warehouse.create(orders(*rows), [("day", MonthTransform())]).delete("id = 20")
    against(FOLDER, rows, key="id")
    results = but_history(project.run(clock=at(f"{SECOND} 12:00")))
    assert [str(r.business_date) for r in results if r.verdict != "ok"] == ["2026-03-11"]


def test_explain_diff_and_doctor_read_a_table(project, warehouse, against):
    warehouse.create(THREE)
    rows = [(1, FIRST, "new"), (2, FIRST, "paid")]
    against(in_catalog(warehouse), rows, key="id", compare="all")
    assert project.cli("doctor").exit_code == 0
    assert "iceberg_scan(" in project.cli("explain", "orders", FIRST).stdout
    pa.parquet.write_table(orders(*rows), project.folder / "orders.parquet")
    refused = project.cli("diff", "orders.parquet", BARE_FOLDER, "--key", "id")
    assert refused.exit_code == 3
    version = re.search(r"\S+\.metadata\.json", refused.output)[0]
    differences = project.cli("diff", "orders.parquet", version, "--key", "id")
    assert differences.exit_code == 1
    assert "status" in differences.stdout


def cut_off(pattern):
    def spoil(warehouse):
        for path in warehouse.folder.glob(pattern):
            path.write_bytes(path.read_bytes()[:-40])

    return spoil


def with_a_rival_commit(warehouse):
    newest = max(warehouse.folder.glob("metadata/*.json"))
    shutil.copy(newest, newest.with_name(f"{newest.name[:5]}-rival.metadata.json"))


def made_again(warehouse):
    warehouse.catalog.drop_table("shop.orders")
    warehouse.create(THREE[:0])


def registered_at_an_earlier_version(warehouse):
    table = warehouse.catalog.load_table("shop.orders")
    earlier = table.metadata_location
    table.append(THREE)
    table.append(THREE)
    warehouse.catalog.drop_table("shop.orders")
    warehouse.catalog.register_table("shop.orders", earlier).delete()


def as_a_file_system_table(warehouse):
    for number, path in enumerate(sorted(warehouse.folder.glob("metadata/*.json")), start=1):
        path.rename(path.with_name(f"v{number}.metadata.json"))


def moved_into_a_catalog(warehouse):
    """A catalog finds no number in the name v2, and starts to count anew."""
    as_a_file_system_table(warehouse)
    warehouse.catalog.drop_table("shop.orders")
    last = f"file://{warehouse.folder}/metadata/v2.metadata.json"
    warehouse.catalog.register_table("shop.orders", last).delete()


def hint_at(warehouse, text):
    (warehouse.folder / "metadata/version-hint.text").write_text(text)


def with_a_commit_after_its_hint(warehouse):
    hint_at(warehouse, min(warehouse.folder.glob("metadata/*.json")).name)


def without_the_hinted_version(warehouse):
    as_a_file_system_table(warehouse)
    hint_at(warehouse, "3")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (cut_off("metadata/snap-*"), "is cut off"),
        (cut_off("metadata/*-m0.avro"), "is cut off"),
        (cut_off("metadata/00001-*"), "cannot be read"),
        (cut_off("data/*"), "no whole Parquet"),
        (with_a_rival_commit, "set catalog"),
        (made_again, "several tables"),
        (registered_at_an_earlier_version, "a later metadata file"),
        (moved_into_a_catalog, "a later metadata file"),
        (with_a_commit_after_its_hint, "names another version"),
        (without_the_hinted_version, "names another version"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_is_an_error(project, warehouse, spoil, words):
    warehouse.create(THREE)
    spoil(warehouse)
    assert words in error_of(project, FOLDER)


@pytest.mark.parametrize("hint", [None, "", "1", "2\n"])
def test_a_file_system_tables_highest_file_is_committed(project, warehouse, hint):
    warehouse.create(THREE)
    as_a_file_system_table(warehouse)
    unrenamed = "12345678-9abc-4def-8123-456789abcdef.metadata.json"
    shutil.copy(
        warehouse.folder / "metadata/v1.metadata.json", warehouse.folder / "metadata" / unrenamed
    )
    if hint is not None:
        hint_at(warehouse, hint)
    assert_has(project, BARE_FOLDER, THREE)


def fail_a_commit(warehouse, table):
    """Leaves the metadata file of a delete, with the catalog still at the version before it."""
    before = table.metadata_location
    table.delete()
    warehouse.catalog.drop_table("shop.orders")
    return warehouse.catalog.register_table("shop.orders", before)


@pytest.mark.parametrize("pattern", ["", "/data/**/*.parquet"])
def test_a_load_that_its_catalog_never_accepted_does_not_pass(project, warehouse, pattern):
    table = warehouse.create(THREE[:1])
    committed = table.metadata_location
    table.append(THREE[1:])
    warehouse.catalog.drop_table("shop.orders")
    warehouse.catalog.register_table("shop.orders", committed)
    compared_with(project, THREE, BARE_FOLDER + pattern)
    (result,) = project.run()
    assert (result.verdict, "assume_committed" in result.detail) == ("error", True)
    assert "Set catalog" in project.cli("doctor").stdout
    compared_with(project, THREE, in_catalog(warehouse))
    assert by_day(project.run(), "verdict", "target") == {"total": ("failed", 1)}


@pytest.mark.parametrize("suffix", ["", ".metadata.json"])
def test_a_hint_tells_a_commit_from_its_failed_rival(project, warehouse, suffix):
    table = fail_a_commit(warehouse, warehouse.create(THREE[:1]))
    table.append(THREE[1:])
    name = table.metadata_location.rpartition("/")[2]
    hint_at(warehouse, name.removesuffix(".metadata.json") + suffix)
    assert_has(project, BARE_FOLDER, THREE)


def test_an_old_failed_commit_and_an_old_hint_change_nothing(project, warehouse):
    table = fail_a_commit(warehouse, warehouse.create(THREE[:1]))
    hint_at(warehouse, table.metadata_location.rpartition("/")[2])
    table.append(THREE[1:2])
    table.append(THREE[2:])
    assert_has(project, FOLDER, THREE)
    assert "set catalog" in error_of(project, BARE_FOLDER)


def test_a_column_of_an_unknown_type_is_an_error_only_where_it_is_needed(project, warehouse):
    warehouse.create(THREE)
    newest = max(warehouse.folder.glob("metadata/*.json"))
    metadata = json.loads(newest.read_text()) | {"format-version": 3, "next-row-id": 3}
    shape = {"id": 8, "name": "shape", "type": "geometry", "required": False}
    rank = {"id": 9, "name": "rank", "type": "int", "required": False, "initial-default": 7}
    metadata["schemas"][0]["fields"] += [shape, rank]
    newest.write_text(json.dumps(metadata))
    assert "the column shape" in error_of(project, FOLDER, compare="all")
    side = FOLDER | {"ignore_columns": ["shape"]}
    assert_has(project, side, THREE.append_column("rank", [[7, 7, 7]]))


def test_a_wildcard_that_reaches_into_a_table_is_an_error(project, warehouse):
    warehouse.create(THREE)
    assert "is a table of Iceberg" in error_of(project, "lake/**/*.parquet")


def test_a_catalogs_file_is_found_from_the_configurations_folder(project, warehouse, monkeypatch):
    warehouse.create(THREE)
    path = warehouse.properties["uri"].removeprefix("sqlite:///")
    uri = f"sqlite:///{os.path.relpath(path, project.folder)}"
    (project.folder / "elsewhere").mkdir()
    monkeypatch.chdir(project.folder / "elsewhere")
    assert_has(project, in_catalog(warehouse, uri=uri), THREE)


def test_a_catalog_that_fails_is_an_error_and_is_left_as_it_was(project, warehouse):
    assert "has no table shop.other" in error_of(project, in_catalog(warehouse, "shop.other"))
    empty = project.folder / "empty.db"
    assert "check catalog" in error_of(project, in_catalog(warehouse, uri=f"sqlite:///{empty}"))
    with closing(sqlite3.connect(empty)) as database:
        assert not database.execute("SELECT * FROM sqlite_master").fetchall()
    gone = in_catalog(warehouse, uri="postgresql+psycopg://recon:hunter2-secret@127.0.0.1:1/lake")
    assert "hunter2" not in error_of(project, gone) + project.cli("doctor").output


def test_without_the_extra_a_table_is_an_error_that_names_it(project, warehouse, monkeypatch):
    warehouse.create(THREE)
    monkeypatch.setitem(sys.modules, "pyiceberg.table", None)
    monkeypatch.delitem(sys.modules, "rowcall.connectors.files.iceberg", raising=False)
    assert 'pip install ".[iceberg]"' in error_of(project, FOLDER)


def test_a_table_on_s3_is_read_by_its_folder_and_by_its_catalog(project, warehouse, bucket):
    access = {"s3.endpoint": bucket.server.endpoint, "s3.region": "us-east-1"}
    access |= {"s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
    warehouse.catalog.properties.update(access)
    table = warehouse.catalog.create_table("shop.orders", THREE.schema, f"{bucket.url}/orders")
    table.append(THREE)
    table.delete("id = 3")
    assert_has(project, bucket.side("orders") | {"assume_committed": True}, THREE[:2])
    assert_has(project, in_catalog(warehouse, **access), THREE[:2])


def test_a_key_that_sees_only_a_data_folder_is_an_error_until_the_file_vouches(project, bucket):
    bucket.put({"orders/data/0.parquet": export(project, "rows.parquet")})
    bucket.open_to_all("orders/data")
    side = bucket.side("orders/data/*.parquet", anon=True)
    assert "set plain_files: true" in error_of(project, side)
    compare(project, side | {"plain_files": True})
    assert counts(project.run()) == {"total": (3, 3)}
