"""A lake table gives its current rows or an error, on a disk and in a bucket alike."""

import json
import struct
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from string import ascii_letters, digits

import pyarrow as pa
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake

from tests.support.files import compare, export, write
from tests.support.iceberg import deletion_vector
from tests.support.lakes import FIRST, SECOND, assert_has, compared_with, orders
from tests.support.project import at, but_history, by_day, counts

# The example of Delta's protocol: how the log names a file of deletion vectors.
VECTOR = "ab^-aqEH.-t@S}K{vb[*k^", "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
Z85 = f"{digits}{ascii_letters}.-:+=^!/*?&<>()[]{{}}@%$#"


def with_features(*names):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": names, "writerFeatures": names}}


def in_z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))


class Lake:
    """The table is written on the disk. For a bucket, `side` then copies it there."""

    def __init__(self, project, bucket):
        self.folder, self.bucket = project.folder / "lake" / "orders", bucket

    def write(self, rows, **options):
        write_deltalake(self.folder, rows, **options)
        return DeltaTable(self.folder)

    def commit(self, *actions):
        log = self.folder / "_delta_log"
        name = f"{len(list(log.glob('*.json'))):020}.json"
        (log / name).write_text("\n".join(map(json.dumps, actions)))

    def action(self, kind, where=""):
        lines = min(self.folder.glob("_delta_log/*.json")).read_text().splitlines()
        actions = (json.loads(line) for line in lines if where in line)
        return next(action[kind] for action in actions if kind in action)

    def delete_by_vector(self, positions, *, is_inline=False, where=""):
        """Deletes rows of the first file as Databricks does. deltalake would rewrite it."""
        stored = deletion_vector(positions)
        bitmap = stored[4:-4]
        vector = {"storageType": "i", "pathOrInlineDv": in_z85(bitmap)}
        if not is_inline:
            vector = {"storageType": "u", "pathOrInlineDv": VECTOR[0], "offset": 1}
            (self.folder / VECTOR[1]).parent.mkdir()
            (self.folder / VECTOR[1]).write_bytes(b"\x01" + stored)
        vector |= {"sizeInBytes": len(bitmap), "cardinality": len(positions)}
        file = self.action("add", where)
        removed = {"remove": {"path": file["path"], "dataChange": True}}
        added = {"add": file | {"deletionVector": vector}}
        self.commit(with_features("deletionVectors"), removed, added)

    def side(self, pattern="lake/orders", **options):
        if not self.bucket:
            return {"files": pattern}
        self.bucket.upload(self.folder.parent, "lake")
        return self.bucket.side(pattern, **options)


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.slow)])
def lake(request, project):
    return Lake(project, request.getfixturevalue("bucket") if request.param == "bucket" else None)


@pytest.mark.parametrize(
    "pattern", ["lake/orders", "lake/orders/**/*.parquet", "lake/orders/day={date}"]
)
def test_after_an_update_and_a_delete_only_the_current_rows_count(project, lake, against, pattern):
    new = [(number, FIRST, "new") for number in (1, 2, 3)]
    table = lake.write(orders(*new, (4, SECOND, "new")), partition_by=["day"])
    table.update(new_values={"status": "paid"}, predicate="id = 1")
    table.delete("id IN (2, 4)")
    against(lake.side(pattern), [(1, FIRST, "paid"), (3, FIRST, "new")], key="id", compare="all")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 2)}
    assert counts(project.run(SECOND)) == {SECOND: (0, 0)}


def test_a_stale_value_is_found_and_explained(project, lake, against):
    lake.write(orders((1, FIRST, "new"), (2, FIRST, "new")))
    against(lake.side(), [(1, FIRST, "new"), (2, FIRST, "paid")], key="id", compare="all")
    assert by_day(project.run(FIRST), "cause") == {FIRST: ("values_differ",)}
    lake.write(orders((3, FIRST, "new")), mode="append")
    lake.side()
    assert "delta_scan(" in project.cli("explain", "orders", FIRST).stdout


def test_history_finds_an_old_day_that_has_lost_a_row(project, lake, against):
    days = [str(date(2026, 3, 1) + timedelta(days=n)) for n in range(62)]
    rows = [(2 * n + i, day, "new") for n, day in enumerate(days) for i in (0, 1)]
    lake.write(orders(*rows), partition_by=["day"]).delete("id = 20")
    against(lake.side(), rows, key="id")
    results = but_history(project.run(clock=at(f"{SECOND} 12:00")))
    assert [str(r.business_date) for r in results if r.verdict != "ok"] == ["2026-03-11"]


def test_other_partitions_are_not_read(project, bucket, against):
    lake = Lake(project, bucket)
    rows = [(n, f"2026-05-0{n}", "new") for n in range(1, 6)]
    lake.write(orders(*rows, (6, None, "new")), partition_by=["status", "day"])
    with bucket.watched() as proxy:
        against(lake.side(endpoint_url=proxy.url), [*rows, (6, None, "new")], key="id")
        assert counts(project.run("2026-05-03")) == {"2026-05-03": (1, 1), "undated": (1, 1)}
    read = {line.split("day=")[1][:10] for line in proxy.requests if "day=" in line}
    assert read == {"2026-05-03", "__HIVE_DEF"}


def test_partition_values_and_types_are_those_of_the_log(project, lake):
    moment = datetime(2026, 5, 1, 23, 30, tzinfo=UTC)
    table = pa.table(
        {
            "id": [1, 2, 3],
            "_shop": ["a/b %20=é", None, "007"],
            "made": pa.array([moment] * 3, pa.timestamp("us", "UTC")),
            "filename": ["x.csv", "y.csv", None],
            "Tax rate": pa.array([Decimal("0.19")] * 3, pa.decimal128(5, 2)),
            "small": pa.array([-1, 0, 1], pa.int8()),
            "ratio": pa.array([0.1, 0.2, None], pa.float32()),
            "raw": [b"\xff", b"", None],
            "lines": [[{"sku": "a", "n": 1}], [], None],
            "tags": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int32())),
        }
    )
    lake.write(table, partition_by=["_shop", "made"])
    pa.parquet.write_table(table, project.folder / "all.parquet")
    compare(project, "all.parquet", lake.side(), date_column="made", key="id", compare="all")
    assert by_day(project.run(FIRST), "verdict", "target", "depth") == {FIRST: ("ok", 3, "values")}


@pytest.mark.parametrize(
    "values", [["null", "NULL", None], [b"\xff\x00a", b"\\x41%", "é".encode(), None]], ids=str
)
def test_a_partition_may_be_bytes_or_the_text_null(project, lake, values):
    table = pa.table({"id": range(len(values)), "part": values})
    lake.write(table, partition_by=["part"])
    pa.parquet.write_table(table, project.folder / "all.parquet")
    compare(project, "all.parquet", lake.side(), key="id", compare="all")
    assert by_day(project.run(), "verdict", "depth") == {"total": ("ok", "values")}


def test_a_partitions_bytes_may_be_in_the_log_as_spark_writes_them(project, lake):
    table = pa.table({"id": [1], "part": ["é\x01".encode()]})
    lake.write(table, partition_by=["part"])
    added = lake.action("add") | {"partitionValues": {"part": "é\x01"}}
    lake.commit({"add": added})
    pa.parquet.write_table(table, project.folder / "all.parquet")
    compare(project, "all.parquet", lake.side(), key="id", compare="all")
    assert by_day(project.run(), "verdict", "depth") == {"total": ("ok", "values")}


def test_a_column_that_was_added_later_is_null_in_the_older_files(project, lake, against):
    lake.write(orders((1, FIRST, "x")).drop_columns("status"))
    lake.write(orders((2, FIRST, "new")), mode="append", schema_mode="merge")
    against(lake.side(), [(1, FIRST, None), (2, FIRST, "new")], key="id", compare="all")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 2)}


def test_the_null_partition_holds_the_undated_rows(project, lake, against):
    rows = [(1, FIRST, "new"), (2, None, "new")]
    lake.write(orders(*rows), partition_by=["day"])
    against(lake.side("lake/orders/day={date}"), rows, key="id")
    assert counts(project.run(FIRST)) == {FIRST: (1, 1), "undated": (1, 1)}


def test_the_log_is_read_from_its_checkpoint_on(project, lake, against):
    lake.write(orders((1, FIRST, "old")))
    lake.write(orders((2, FIRST, "new")), mode="overwrite").create_checkpoint()
    lake.write(orders((3, FIRST, "new")), mode="append")
    min(lake.folder.glob("_delta_log/*.json")).unlink()
    (lake.folder / "_delta_log/_last_checkpoint").write_text("")
    against(lake.side(), [(2, FIRST, "new"), (3, FIRST, "new")], key="id")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 2)}


def test_a_table_that_was_emptied_has_no_rows(project, lake, against):
    lake.write(orders((1, FIRST, "new"))).delete()
    against(lake.side(), [(1, FIRST, "new")], key="id")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("failed", 0)}


def test_each_day_may_be_a_table_of_its_own(project, lake, against):
    lake.folder /= FIRST
    lake.write(orders((1, FIRST, "new"), (2, FIRST, "new"))).delete("id = 2")
    lake.folder = lake.folder.parent
    against(lake.side("lake/orders/{date}"), [(1, FIRST, "new")])
    assert counts(project.run(FIRST)) == {FIRST: (1, 1)}


@pytest.mark.parametrize("is_inline", [False, True])
def test_rows_in_a_deletion_vector_do_not_count(project, lake, is_inline):
    rows = orders(*((number, FIRST, "a/b %20é") for number in range(5)))
    lake.write(rows, partition_by=["status"])
    lake.write(orders((5, FIRST, "new")), mode="append")
    lake.delete_by_vector([0, 3], is_inline=is_inline)
    left = pa.concat_tables([rows.take([1, 2, 4]), orders((5, FIRST, "new"))])
    assert_has(project, lake.side(), left)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_read_under_their_names_of_today(project, lake, mode):
    def rows(name):
        member = pa.struct([(name, pa.int64())])
        nested = {
            "to": [{name: 1}, None],
            "lines": [[{name: 2}, None], None],
            "tags": pa.array([[("k", {name: 3})], None], pa.map_(pa.string(), member)),
        }
        return pa.table({"id": [1, 2], name: ["x", None], f"{name}_part": ["p", None], **nested})

    mapping = {"delta.columnMapping.mode": mode}
    lake.write(rows("former"), partition_by=["former_part"], configuration=mapping)
    renamed = json.dumps(lake.action("metaData")).replace("former", "today's")
    lake.commit({"metaData": json.loads(renamed)})
    assert_has(project, lake.side(), rows("today's"))


def test_older_files_are_read_in_the_widened_types(project, lake):
    narrow = {
        "id": pa.array([1], pa.int32()),
        "price": pa.array([Decimal("1.5")], pa.decimal128(3, 1)),
        "ratio": pa.array([0.5], pa.float32()),
        "made": [date(2026, 5, 1)],
    }
    lake.write(pa.table(narrow))
    metadata = lake.action("metaData")
    schema = json.loads(metadata["schemaString"])
    types = "long", "decimal(20,3)", "double", "timestamp_ntz"
    for field, wider in zip(schema["fields"], types, strict=True):
        field["type"] = wider
    wide = {
        "id": [1, 2**40],
        "price": pa.array([Decimal("1.5"), Decimal("0.001")], pa.decimal128(20, 3)),
        "ratio": [0.5, 0.1],
        "made": [datetime(2026, 5, 1), datetime(2026, 5, 1, 12)],
    }
    pa.parquet.write_table(pa.table(wide)[1:], lake.folder / "wide.parquet")
    lake.commit(
        with_features("typeWidening", "timestampNtz"),
        {"metaData": metadata | {"schemaString": json.dumps(schema)}},
        {"add": lake.action("add") | {"path": "wide.parquet", "stats": None}},
    )
    compared_with(project, pa.table(wide), lake.side(), date_column="made")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 2)}


def test_a_merge_leaves_only_its_result(project, lake):
    table = lake.write(orders((1, FIRST, "new"), (2, FIRST, "new")), partition_by=["day"])
    changes = orders((2, SECOND, "paid"), (3, FIRST, "new"))
    merge = table.merge(changes, "s.id = t.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    assert_has(project, lake.side(), pa.concat_tables([orders((1, FIRST, "new")), changes]))


def test_a_night_skips_files_by_the_extremes_of_their_dates(project):
    lake = Lake(project, None)
    last = datetime(2026, 5, 1, 23, 59, 59, 999999, UTC)
    made = [last.replace(month=4), last, last + timedelta.resolution, None]
    rows = pa.table({"id": range(4), "made": made, "batch": range(4)})
    lake.write(rows, partition_by=["batch"])
    lake.delete_by_vector([0], where="batch=2")
    for path in lake.folder.glob("batch=[02]/*"):
        path.unlink()
    compared_with(project, rows, lake.side(), date_column="made")
    assert counts(project.run(FIRST)) == {FIRST: (1, 1), "undated": (1, 1)}


def test_a_row_group_may_be_larger_than_duckdbs_memory(project, slow, monkeypatch):
    monkeypatch.setattr("rowcall.connectors.engines.files.MEGABYTES", 56 + 48)
    notes = "SELECT repeat(md5(i::text), 4) AS note FROM range(500000) t(i)"
    export(project, "notes.parquet", notes)
    unpacked = WriterProperties(compression="UNCOMPRESSED")
    Lake(project, None).write(pa.parquet.read_table("notes.parquet"), writer_properties=unpacked)
    compare(project, "lake/orders", where="strlen(note) = 128")
    assert counts(project.run()) == {"total": (500_000, 500_000)}


def with_a_lost_vector(lake):
    lake.delete_by_vector([0])
    next(lake.folder.glob("*/*.bin")).unlink()


def with_vectors_and_widening(lake):
    lake.delete_by_vector([0])
    lake.commit(with_features("deletionVectors", "typeWidening"))


def with_a_new_feature(lake):
    lake.commit(with_features("x"))


def with_a_gap_in_the_log(lake):
    for number in (2, 3):
        lake.write(orders((number, FIRST, "new")), mode="append")
    sorted(lake.folder.glob("_delta_log/*.json"))[1].unlink()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (with_a_lost_vector, "deletion"),
        (with_vectors_and_widening, "both deletion vectors and type widening"),
        (with_a_new_feature, "Databricks or Trino"),
        (with_a_gap_in_the_log, "cannot be read"),
        (lambda lake: lake.commit({"add": lake.action("add") | {"path": "s3://x/y"}}), "outside"),
        (lambda lake: lake.commit({"add": {"path": 1}}), "cannot be read"),
        (lambda lake: next(lake.folder.glob("*.parquet")).unlink(), ".parquet"),
        (lambda lake: next(lake.folder.glob("*.parquet")).write_text("x" * 99), "no whole Parquet"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_is_an_error(project, lake, against, spoil, words):
    lake.write(orders((1, FIRST, "new")))
    spoil(lake)
    against(lake.side(), [(1, FIRST, "new")])
    (result,) = project.run(FIRST)
    assert result.verdict == "error"
    assert words in result.detail


@pytest.mark.parametrize("pattern", ["lake", "lake/**/*.parquet", "lake/*/*.parquet"])
def test_a_pattern_that_reaches_into_a_table_is_an_error(project, lake, against, pattern):
    lake.write(orders((1, FIRST, "new")))
    against(lake.side(pattern), [(1, FIRST, "new")])
    assert "lake/orders is a table of Delta" in project.run(FIRST)[0].detail


@pytest.mark.parametrize("pattern", ["lake/orders", "lake/orders/data/day={date}/*", "lake/**"])
def test_hudi_is_an_error(project, lake, pattern):
    export(project, f"lake/orders/data/day={FIRST}/0.parquet")
    write(project, "lake/orders/.hoodie/hoodie.properties", "{}")
    compare(project, lake.side(pattern))
    assert "is a table of Hudi" in project.run(FIRST)[0].detail


def test_an_error_of_the_log_quotes_no_value(project):
    lake = Lake(project, None)
    lake.write(orders((1, FIRST, "new")), partition_by=["day"])
    lake.commit({"add": lake.action("add") | {"stats": {"minValues": {"status": "Lovelace"}}}})
    compare(project, lake.side())
    (result,) = project.run()
    assert result.verdict == "error"
    assert "Lovelace" not in result.detail


def test_a_link_into_a_table_leads_to_its_log(project, against):
    lake = Lake(project, None)
    lake.write(orders((1, FIRST, "a"), (2, FIRST, "a")), partition_by=["status"]).delete("id = 2")
    (project.folder / "link").symlink_to(lake.folder / "status=a")
    against({"files": "link"}, [(1, FIRST, "a")])
    assert counts(project.run(FIRST)) == {FIRST: (1, 1)}
    compare(project, "l[i]nk/*.parquet")
    assert "is a table of Delta" in project.run(FIRST)[0].detail


def test_a_key_that_sees_only_a_tables_partitions_is_an_error(project, bucket):
    lake = Lake(project, bucket)
    lake.write(orders((1, FIRST, "new")), partition_by=["day"])
    bucket.open_to_all("lake/orders/day=*")
    compare(project, lake.side("lake/orders/day={date}", anon=True))
    assert "may be a part of a lake table" in project.run(FIRST)[0].detail


def test_without_the_extra_a_table_is_an_error_that_names_it(project, against, monkeypatch):
    Lake(project, None).write(orders((1, FIRST, "new")))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    monkeypatch.delitem(sys.modules, "rowcall.connectors.files.delta", raising=False)
    against({"files": "lake/orders"}, [(1, FIRST, "new")])
    assert 'pip install ".[delta]"' in project.run(FIRST)[0].detail


def test_a_small_table_that_is_emptied_fails_at_once(project):
    rows = pa.table({"id": [1, 2, 3], "status": ["new"] * 3})
    write_deltalake(project.folder / "orders", rows)
    compared_with(project, rows, "orders", grace="6h")
    assert project.run()[0].verdict == "ok"
    DeltaTable(project.folder / "orders").delete()
    assert project.run()[0].verdict == "failed"
