"""Files as a side: which are opened, and that they count as a table does."""

import json
import tempfile

import pytest

from tests.support.files import ORDERS, compare, export, write
from tests.support.project import READ_APART, Project, at, by_day, counts
from tests.support.receivers import HttpReceiver

FIRST, SECOND = "2026-05-01", "2026-05-02"
FORMATS = ("csv", "csv.gz", "jsonl", "parquet")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def both_days(project):
    return project.run(start=FIRST, end=SECOND)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("role", ["source", "target"])
def test_files_match_a_table_on_either_side(project, source, suffix, role):
    rows = [(FIRST, 1, "eu", 0.1), (FIRST, 2, "eu", 0.2)]
    source.create("orders", {"day": "date", "id": "int", "region": "text", "amount": "float"}, rows)
    export(project, f"{FIRST}.{suffix}")
    check = {"name": "orders", "where": "amount < 1", "by": "region", "key": "id"}
    table = {"table": "orders", "date_column": "day"}
    check |= {"source": table, "target": table, role: {"files": "{date}." + suffix}}
    project.configure(source, source, check | {"sums": ["amount"]})
    assert by_day(project.run(FIRST), "verdict", "source", "target") == {FIRST: ("ok", 2, 2)}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("keys", "changed"),
    [
        ({"by": "region"}, "if(id = 1, 'us', region) AS region"),
        ({"key": "id"}, "least(id, 2) AS id"),
        ({"sums": ["amount"]}, "amount + 0.01 AS amount"),
    ],
)
def test_by_key_and_sums_find_what_equal_counts_hide(project, suffix, keys, changed):
    export(project, f"in/{FIRST}.{suffix}")
    export(project, f"out/{FIRST}.parquet")
    compare(project, "in/{date}." + suffix, "out/{date}.parquet", **keys)
    assert project.run(FIRST)[0].verdict == "ok"
    export(project, f"out/{FIRST}.parquet", f"SELECT * REPLACE ({changed}) {ORDERS}")
    results = project.run(FIRST)
    assert {result.verdict for result in results} == {"failed"}
    assert sum(result.target for result in results) == 3


@pytest.mark.parametrize(("cents", "verdict"), [("02", "ok"), ("03", "failed")])
def test_decimals_are_summed_exactly(project, cents, verdict):
    write(project, f"in/{FIRST}.csv", "amount\n10000000000000000.01\n0.01\n")
    write(project, f"out/{FIRST}.csv", f"amount\n10000000000000000\n0.{cents}\n")
    compare(project, "in/{date}.csv", "out/{date}.csv", sums=["amount"])
    assert project.run(FIRST)[0].verdict == verdict


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{date:%Y%m%d}.csv", "20260501.csv"),
        ("in/{date:%Y/%m/%d}/orders.csv", "in/2026/05/01/orders.csv"),
        ("in/date={date}/*.parquet", "in/date=2026-05-01/0.parquet"),
        ("in/date={date}", "in/date=2026-05-01/_region=eu/0.parquet"),
        ("in/{date}.parquet", "in/2026-05-01.parquet/part-0.snappy.parquet"),
        ("_in/{date}.csv", "_in/2026-05-01.csv"),
    ],
)
def test_the_path_gives_the_date_and_a_day_without_a_file_says_so(project, pattern, name):
    export(project, name)
    compare(project, pattern)
    assert counts(project.run(FIRST)) == {FIRST: (3, 3)}
    assert by_day(project.run(SECOND), "verdict", "cause") == {SECOND: ("failed", "missing_file")}


@pytest.mark.parametrize("pattern", ["in/{date}", "in/{date}/**", "in/{date}/**/*.parquet"])
def test_markers_and_unfinished_parts_are_not_counted(project, pattern):
    for name in ("0.parquet", "late/1.parquet", "_temporary/0/2.parquet"):
        export(project, f"in/{FIRST}/{name}")
    write(project, f"in/{FIRST}/_SUCCESS", "")
    write(project, f"in/{FIRST}/.0.parquet.crc", "x")
    compare(project, pattern)
    assert counts(project.run(FIRST)) == {FIRST: (6, 6)}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_column_gives_the_date(project, suffix):
    times = f"('{FIRST} 00:00:00'), ('{FIRST} 23:59:59'), ('{SECOND} 00:00:00')"
    export(project, f"all.{suffix}", f"SELECT t::TIMESTAMP AS made FROM (VALUES {times}) v(t)")
    compare(project, f"*.{suffix}", date_column="made")
    found = counts(both_days(project))
    assert (found[FIRST], found[SECOND]) == ((2, 2), (1, 1))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_broken_file_spoils_only_its_day(project, suffix):
    export(project, f"{FIRST}.{suffix}")
    write(project, f"{SECOND}.{suffix}", "id,region,amount\n" + "1,eu,x\n" * 6000 + '2,"e')
    compare(project, "{date}." + suffix, sums=["amount"])
    assert by_day(project.run(FIRST), "verdict") == {FIRST: ("ok",)}
    assert by_day(both_days(project), "verdict") == {FIRST: ("ok",), SECOND: ("error",)}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_without_rows_has_none_and_is_not_missing(project, suffix):
    export(project, f"in/{FIRST}.{suffix}", f"{ORDERS} LIMIT 0")
    export(project, f"out/{FIRST}.parquet")
    compare(project, "in/{date}." + suffix, "out/{date}.parquet", key="id", sums=["amount"])
    (result,) = project.run(FIRST)
    assert (result.verdict, result.source, result.target) == ("failed", 0, 3)
    assert result.cause != "missing_file"


def test_parquet_is_known_by_its_bytes(project):
    rows = export(project, f"in/{FIRST}.parquet")
    write(project, f"out/day={FIRST}/000001_0", "")
    athenas = project.folder / f"out/day={FIRST}/20260502_010203_00042_ab1cd_bucket-00000"
    athenas.write_bytes(rows)
    compare(project, "in/{date}.parquet", "out/day={date}", key="id", compare="all")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 3)}
    athenas.write_bytes(rows[:-4])
    assert "is no whole Parquet file" in project.run(FIRST)[0].detail


def test_a_header_that_starts_like_parquet_is_csv(project):
    write(project, "golf", "PAR1,PAR2\n4,5\n")
    compare(project, "golf")
    assert counts(project.run()) == {"total": (1, 1)}


def test_an_empty_partition_folder_fails_its_day(project):
    for name in (f"in/{FIRST}.csv", f"in/{SECOND}.csv", f"out/date={FIRST}/0.parquet"):
        export(project, name)
    write(project, f"out/date={SECOND}/_SUCCESS", "")
    compare(project, "in/{date}.csv", "out/date={date}")
    assert by_day(both_days(project), "verdict", "target") == {
        FIRST: ("ok", 3),
        SECOND: ("failed", 0),
    }


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("pattern", "dated", "undated"),
    [
        ("date={date}", f"date={FIRST}/0", "date={0}/0"),
        ("day={date:%Y%m%d}/eu-{date}.*", f"day=20260501/eu-{FIRST}", "day={0}/eu-none"),
        ("y={date:%Y}/md={date:%m-%d}/*", "y=2026/md=05-01/0", "y={0}/md={0}/0"),
        ("{date:y=%Y/m=%m/d=%d}", "y=2026/m=05/d=01/0", "y={0}/m={0}/d={0}/0"),
    ],
)
def test_the_rows_of_the_null_partition_are_undated(project, suffix, pattern, dated, undated):
    export(project, f"in/{FIRST}.csv")
    export(project, f"out/{dated}.{suffix}")
    export(project, f"out/{undated.format(NULL_PARTITION)}.{suffix}")
    compare(project, "in/{date}.csv", f"out/{pattern}", key="id")
    assert counts(project.run(FIRST)) == {FIRST: (3, 3), "undated": (0, 3)}


@pytest.mark.parametrize(("lost", "verdict"), [(0, "ok"), (2, "failed")])
def test_the_null_partition_is_compared_with_the_rows_without_a_date(project, lost, verdict):
    rows = f"FROM (VALUES (1, DATE '{FIRST}'), (2, NULL), (3, NULL)) t(id, day)"
    export(project, "all.parquet", rows)
    export(project, f"out/day={FIRST}/0.parquet", "SELECT 1 AS id")
    undated = f"SELECT id {rows} WHERE day IS NULL AND id <> {lost}"
    export(project, f"out/day={NULL_PARTITION}/0.parquet", undated)
    source = {"files": "all.parquet", "date_column": "day"}
    keys = {"key": "id", "compare": "all", "where": "day IS NULL OR year(day) = 2026"}
    compare(project, source, "out/day={date}", **keys, grace="0s")
    assert by_day(project.run(FIRST), "verdict") == {FIRST: ("ok",), "undated": (verdict,)}


def test_no_file_on_any_date_is_an_error(project):
    compare(project, "in/{date}.csv", allow_empty=True)
    (result,) = project.run(FIRST)
    assert result.verdict == "error"
    assert "on any date" in result.detail


@pytest.mark.parametrize("keys", [{"allow_empty": True}, {"holidays": [SECOND]}])
def test_a_file_may_be_missing_on_a_day_that_may_be_empty(project, keys):
    export(project, f"{FIRST}.csv")
    compare(project, "{date}.csv", key="id", **keys)
    assert by_day(project.run(SECOND), "verdict") == {SECOND: ("ok",)}


def test_a_pattern_of_tables_finds_each_ones_files(project, source):
    for table, rows in (("orders", 3), ("refunds", 4)):
        source.create(table, {"day": "date"}, [FIRST] * rows)
        export(project, f"out/{table}/{FIRST}.csv")
    sides = {"source": {"date_column": "day"}, "target": {"files": "out/{table}/{date}.csv"}}
    project.configure(source, source, {"tables": "*", **sides})
    assert sorted((r.source, r.target) for r in project.run(FIRST)) == [(3, 3), (4, 3)]


@pytest.mark.parametrize("folder", ["Ada's [old] *files?", "é :day 100% {x}", "id=7"])
def test_odd_folder_names_change_nothing(tmp_path, folder):
    project = Project(tmp_path / folder)
    for suffix in ("csv", "parquet"):
        export(project, f"{FIRST}.{suffix}")
    compare(project, "{date}.csv", "{date}.parquet", key="id")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 3)}


def test_a_partition_folder_is_a_column_of_parquet_files(project):
    export(project, f"in/{FIRST}.csv")
    for region in ("eu", "us"):
        query = f"SELECT id {ORDERS} WHERE region = '{region}'"
        export(project, f"out/date={FIRST}/region={region}/0.parquet", query)
    compare(project, "in/{date}.csv", "out/date={date}", where="region = 'eu'")
    assert counts(project.run(FIRST)) == {FIRST: (2, 2)}


@pytest.mark.parametrize(
    "times",
    [
        ("2026-05-01", "2026-05-02"),
        ("2026-05-01 23:59:59", " 2026-05-02T00:00:00 "),
        ("2026-05-01 23:59:59.9999999", "2026-05-02T00:00:00"),
        ("2026-05-02T01:59:59+02:00", "2026-05-02T00:00:00Z"),
        ("2026-05-02T01:59:59+02:00", "2026-05-02"),
    ],
)
def test_iso_dates_in_a_csv_fall_on_their_day(project, times):
    write(project, "all.csv", "id,made\n1,{}\n2,{}\n".format(*times))
    compare(project, "all.csv", date_column="made", key="id")
    assert counts(both_days(project)) == {FIRST: (1, 1), SECOND: (1, 1)}


@pytest.mark.parametrize("odd", ["2026-02-30 12:00:00", "2026-04-30 24:00:00", ""])
def test_a_time_that_never_was_is_undated(project, odd):
    write(project, "all.csv", f"id,made\n1,{FIRST} 12:00:00\n2,{FIRST} 13:00:00\n3,{odd}\n")
    compare(project, "all.csv", date_column="made")
    assert counts(project.run(FIRST)) == {FIRST: (2, 2), "undated": (1, 1)}


@pytest.mark.parametrize(("stray", "form"), [("N/A", "x/x"), ("1,5", "9,9")])
def test_a_value_that_cannot_be_summed_is_shown_by_its_form(project, stray, form):
    write(project, f"{FIRST}.csv", f"id;amount\n1;2.5\n2;{stray}\n")
    compare(project, "{date}.csv", sums=["amount"])
    (result,) = project.run(FIRST)
    assert result.verdict == "error"
    assert f"amount holds a value like '{form}'" in result.detail


def test_no_temporary_file_is_left(project, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    export(project, f"{FIRST}.csv")
    write(project, f"{SECOND}.csv", 'id,name\n1,"a')
    compare(project, "{date}.csv", key="id")
    assert by_day(both_days(project), "verdict") == {FIRST: ("ok",), SECOND: ("error",)}
    assert list(scratch.iterdir()) == []


def test_doctor_and_a_dry_run_work_on_files(project):
    export(project, f"{FIRST}.csv")
    export(project, f"{FIRST}.parquet")
    compare(project, "{date}.csv", "{date}.parquet", key="id")
    doctor = project.cli("doctor")
    assert doctor.exit_code == 0, doctor.output
    dry_run = project.cli("run", "--date", FIRST, "--dry-run")
    assert dry_run.exit_code == 0
    assert f"{FIRST}.parquet" in dry_run.stdout


def test_a_broken_file_alerts_once_and_not_every_night(project):
    for day in range(1, 6):
        export(project, f"2026-05-0{day}.csv")
    write(project, f"{SECOND}.csv", 'id,name\n1,"a')
    side = {"files": "{date}.csv"}
    target = side | READ_APART["target"]
    check = {"name": "orders", "source": side, "target": target, "allow_empty": True}
    with HttpReceiver() as chat:
        project.write(json.dumps({"checks": [check], "alerts": [{"url": chat.apprise_url}]}))
        for night in (3, 4, 5):
            results = project.run(clock=at(f"2026-05-0{night} 12:00"))
            assert by_day(results, "verdict")[SECOND] == ("error",)
    (alert,) = chat.requests
    assert f"{SECOND}.csv" in alert.json["message"]


@pytest.mark.engine_suite
@pytest.mark.parametrize("loaded", ["{}", " {} "], ids=["trimmed", "as typed"])
@pytest.mark.parametrize("keys", [{"by": "region"}, {"key": "region", "compare": "all"}])
def test_spaces_around_the_values_change_nothing(project, database, loaded, keys):
    write(project, "shops.csv", "region , city\n eu , Oslo \n us , Reno \n")
    rows = [tuple(map(loaded.format, row)) for row in (("eu", "Oslo"), ("us", "Reno"))]
    database.create("shops", {"region": "text", "city": "text"}, rows)
    check = {"name": "shops", "source": {"files": "shops.csv"}, "target": {"table": "shops"}}
    project.configure(database, database, check | keys)
    results = project.run()
    assert {result.verdict for result in results} == {"ok"}
    assert sum(result.source for result in results) == 2
