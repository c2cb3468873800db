"""Files in a bucket of a real S3 server count as on a disk, and no failure reads as 0 rows."""

import gzip
import json
import re
import threading

import pytest

from tests.support.buckets import KEY, SECRET
from tests.support.files import compare, export, write
from tests.support.project import at, by_day, counts
from tests.support.receivers import HttpReceiver

FIRST, SECOND = "2026-05-01", "2026-05-02"
FORMATS = ("csv", "csv.gz", "jsonl", "parquet")
ONE_ROW = b"id\n1\n"


@pytest.mark.parametrize(
    ("pattern", "keys"),
    [
        ("in/{date}.csv", ["in/{}.csv"]),
        ("in/{date}_*.csv", ["in/{}_a.csv", "in/{}_b.csv"]),
        ("in/date={date}", ["in/date={}/a.csv", "in/date={}/late/b.csv"]),
        ("in/date={date}/", ["in/date={}/é +%20?#[1].csv"]),
        ("in/{date}/**/*.csv", ["in/{}/a.csv", "in/{}/x/y/b.csv"]),
        ("in/*/{date}.csv", ["in/eu/{}.csv", "in/us/{}.csv"]),
    ],
)
def test_only_the_due_days_objects_are_listed_and_read(project, bucket, pattern, keys):
    bucket.put({key.format(day): ONE_ROW for key in keys for day in (FIRST, SECOND)})
    with bucket.watched() as proxy:
        compare(project, bucket.side(pattern, endpoint_url=proxy.url))
        assert counts(project.run(FIRST)) == {FIRST: (len(keys), len(keys))}
    assert not [line for line in proxy.requests if SECOND in line]
    # A listing without a delimiter would bring all that lies below its prefix.
    deep = [line for line in proxy.requests if "list-type" in line and "delimiter" not in line]
    assert all(FIRST in line or "__HIVE_DEFAULT_PARTITION__" in line for line in deep)


def test_writers_markers_are_not_counted(project, bucket):
    rows = export(project, "rows.parquet")
    markers = "", "_SUCCESS", "eu_$folder$", ".0.parquet.crc"
    bucket.put({f"in/{FIRST}/{name}": b"" for name in markers})
    bucket.put({f"in/{FIRST}/{name}": rows for name in ("eu/0.parquet", "_temporary/1.parquet")})
    compare(project, bucket.side("in/{date}"))
    assert counts(project.run(FIRST)) == {FIRST: (3, 3)}


@pytest.mark.parametrize("pattern", ["{date}/*.csv", "{date}"])
def test_a_listing_of_over_a_thousand_objects_is_whole(project, bucket, pattern):
    # Those with a row come last, beyond the first page.
    bucket.put({f"{FIRST}/_{number}": b"" for number in range(1001)})
    bucket.put({f"{FIRST}/part-{number}.csv": b"id\n%d\n" % number for number in range(70)})
    write(project, f"{FIRST}.csv", "id\n" + "".join(f"{number}\n" for number in range(70)))
    compare(project, "{date}.csv", bucket.side(pattern), key="id")
    assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 70)}


def test_of_a_parquet_object_only_the_columns_in_use_are_fetched_and_only_once(project, bucket):
    query = "SELECT i AS id, md5(i::text) || md5(i::text || 'x') AS note FROM range(200000) t(i)"
    whole = export(project, f"{FIRST}.parquet", query)
    bucket.put({f"{FIRST}.parquet": whole})
    with bucket.watched() as proxy:
        ranges = []
        proxy.on_request = lambda data: ranges.extend(re.findall(rb"bytes=(\d+)-(\d+)", data))
        side = bucket.side("{date}.parquet", endpoint_url=proxy.url)
        compare(project, "{date}.parquet", side, key="id")
        assert by_day(project.run(FIRST), "verdict", "target") == {FIRST: ("ok", 200_000)}
    assert len(set(ranges)) == len(ranges) > 1
    assert sum(int(last) - int(first) for first, last in ranges) < len(whole) / 4


def test_a_partition_folder_is_a_column_in_a_bucket_too(project, bucket):
    rows = export(project, "rows.parquet", "SELECT 1 AS id")
    bucket.put({f"date={FIRST}/region={region}/0.parquet": rows for region in ("eu", "us")})
    compare(project, bucket.side("date={date}"), where="region = 'eu'")
    assert counts(project.run(FIRST)) == {FIRST: (1, 1)}


@pytest.mark.parametrize("suffix", FORMATS[1:])
def test_a_cut_off_object_spoils_only_its_day(project, bucket, suffix):
    whole = export(project, f"rows.{suffix}")
    bucket.put({f"{FIRST}/a.{suffix}": whole, f"{SECOND}/a.{suffix}": whole})
    bucket.put({f"{SECOND}/b.{suffix}": whole[:-4]})
    compare(project, bucket.side("{date}"))
    first, second = sorted(project.run(start=FIRST, end=SECOND), key=lambda r: r.business_date)
    assert (first.verdict, second.verdict) == ("ok", "error")
    assert f"{bucket.url}/{SECOND}/b.{suffix}" in second.detail


def test_a_day_without_an_object_says_so_and_a_wrong_prefix_is_an_error(project, bucket):
    bucket.put({f"in/{FIRST}.csv": ONE_ROW})
    compare(project, bucket.side("in/{date}.csv"))
    assert by_day(project.run(SECOND), "cause") == {SECOND: ("missing_file",)}
    compare(project, bucket.side("on/{date}.csv"), allow_empty=True)
    assert "on any date" in project.run(SECOND)[0].detail


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"key": "someone-else"}, "the key is refused"),
        ({"secret": "not-the-secret-at-all"}, "the key's secret is refused"),
        ({"key": None, "secret": None}, "key and secret in storage_options"),
        ({"key": None, "secret": None, "profile": "nobody"}, "key and secret in storage_options"),
        ({"anon": True}, "s3:ListBucket"),
        ({"endpoint_url": "http://127.0.0.1:1"}, "check the network and endpoint_url"),
    ],
)
def test_a_bucket_that_cannot_be_read_is_an_error_with_its_remedy(project, bucket, options, words):
    bucket.put({f"{FIRST}.csv": ONE_ROW})
    side = bucket.side("{date}.csv", **options)
    side["storage_options"] = {k: v for k, v in side["storage_options"].items() if v}
    compare(project, side, allow_empty=True)
    (result,) = project.run(FIRST)
    assert (result.verdict, result.source) == ("error", None)
    assert words in result.detail
    assert "secret-at-all" not in result.detail
    assert words.lower() in " ".join(project.cli("doctor").output.lower().split())


@pytest.mark.parametrize(
    ("suffix", "status", "code", "message", "words"),
    [
        ("csv", 403, "InvalidObjectState", "Not valid for the storage class", "is archived"),
        ("parquet", 403, "InvalidObjectState", "Not valid for the access tier", "is archived"),
        ("csv", 403, "AccessDenied", "not authorized to perform: kms:Decrypt", "be decrypted"),
        ("parquet", 403, "AccessDenied", "refers to a customer master key", "be decrypted"),
        ("csv", 400, "KMS.DisabledException", "The key is disabled.", "KMS key is enabled"),
        ("csv", 403, "AccessDenied", "Access Denied", "kms:Decrypt if KMS"),
    ],
)
def test_an_archived_or_encrypted_object_spoils_only_its_day_and_says_why(
    project, bucket, suffix, status, code, message, words
):
    rows = export(project, f"rows.{suffix}")
    bucket.put({f"{day}.{suffix}": rows for day in (FIRST, SECOND)})
    with bucket.refusing(f"/{FIRST}.{suffix}", status, code, message) as endpoint:
        compare(project, bucket.side("{date}." + suffix, endpoint_url=endpoint))
        results = project.run(start=FIRST, end=SECOND)
    assert by_day(results, "verdict") == {FIRST: ("error",), SECOND: ("ok",)}
    assert words in by_day(results, "detail")[FIRST][0]


def test_a_wrong_clock_is_not_taken_for_missing_rights(project, bucket):
    with bucket.refusing("", 403, "RequestTimeTooSkewed", "Too large a difference") as endpoint:
        compare(project, bucket.side("{date}.csv", endpoint_url=endpoint))
        (result,) = project.run(FIRST)
    assert "this machine's clock" in result.detail
    assert "s3:GetObject" not in result.detail


def test_a_missing_bucket_is_an_error(project, bucket):
    compare(project, bucket.side("{date}.csv") | {"files": "s3://no-such/{date}"}, allow_empty=True)
    assert "there is no such bucket" in project.run(FIRST)[0].detail


def test_the_key_and_the_server_are_found_as_the_aws_tools_find_them(project, bucket, monkeypatch):
    bucket.put({f"{FIRST}.csv": ONE_ROW})
    write(project, "keys", f"[ops]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(project.folder / "keys"))
    monkeypatch.setenv("AWS_PROFILE", "ops")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.server.endpoint)
    compare(project, f"s3a://{bucket.name}/{{date}}.csv")
    assert counts(project.run(FIRST)) == {FIRST: (1, 1)}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_rights_to_one_prefix_are_enough_but_not_those_to_list_it(project, bucket, suffix):
    bucket.put({f"team/orders/{FIRST}.{suffix}": export(project, f"rows.{suffix}")})
    compare(project, bucket.side("team/orders/{date}." + suffix, anon=True))
    bucket.open_to_all("team/orders")
    assert counts(project.run(FIRST)) == {FIRST: (3, 3)}
    bucket.open_to_all("team/orders", may_read=False)
    assert "s3:GetObject" in project.run(FIRST)[0].detail


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_connection_lost_at_any_request_is_an_error(project, bucket, suffix):
    query = "SELECT md5(i::text) AS id FROM range(20000) t(i)"
    bucket.put({f"{FIRST}/a.{suffix}": export(project, f"{FIRST}.{suffix}", query)})
    for moment in (b"list-type", b"HEAD ", b"bytes=0-"):
        with bucket.watched() as proxy:
            proxy.on_request = lambda data, moment=moment: moment in data and proxy.stop()
            side = bucket.side("{date}", endpoint_url=proxy.url)
            compare(project, "{date}." + suffix, side, key="id")
            (result,) = project.run(FIRST)
        assert result.verdict == "error"
        assert "check the network" in result.detail


def test_an_object_that_is_replaced_while_it_is_read_is_an_error(project, bucket):
    bucket.put({f"{FIRST}.csv.gz": gzip.compress(ONE_ROW)})
    write(project, f"{FIRST}.csv", "id\n1\n")
    once = threading.Lock()

    def replace_it(data):
        if b"bytes=" in data and once.acquire(blocking=False):
            bucket.put({f"{FIRST}.csv.gz": gzip.compress(b"id\n2\n")})

    with bucket.watched() as proxy:
        proxy.on_request = replace_it
        compare(project, "{date}.csv", bucket.side("{date}.csv.gz", endpoint_url=proxy.url))
        assert "replaced while it was read" in project.run(FIRST)[0].detail


def test_a_bucket_that_is_down_is_one_alert_and_one_recovery(project, own_bucket):
    own_bucket.put({f"{FIRST}.csv": ONE_ROW})
    write(project, f"{FIRST}.csv", "id\n1\n")
    sides = {"source": {"files": "{date}.csv"}, "target": own_bucket.side("{date}.csv")}
    checks = [{"name": name, "lookback": 1, **sides} for name in "abc"]
    with HttpReceiver() as chat:
        project.write(json.dumps({"checks": checks, "alerts": [{"url": chat.apprise_url}]}))
        own_bucket.server.kill()
        assert {r.verdict for r in project.run(clock=at(f"{SECOND} 12:00"))} == {"error"}
        own_bucket.server.start()
        assert {r.verdict for r in project.run(clock=at(f"{SECOND} 13:00"))} == {"ok"}
    down, back = (request.json["message"] for request in chat.requests)
    assert down.count("Cannot read") == 1
    assert "answers again" in back


def test_a_bucket_is_not_compared_with_itself_but_with_its_namesake_elsewhere(project, bucket):
    bucket.put({f"{FIRST}.csv": ONE_ROW})
    compare(project, bucket.side("{date}.csv"), bucket.side("{date}.*"))
    assert "the same files" in project.run(FIRST)[0].detail
    with bucket.watched() as other:
        elsewhere = bucket.side("{date}.csv", endpoint_url=other.url)
        compare(project, bucket.side("{date}.csv"), elsewhere)
        assert project.run(FIRST)[0].verdict == "ok"


def test_no_secret_is_stored_or_shown(project, bucket):
    bucket.put({f"{FIRST}.csv": ONE_ROW})
    compare(project, bucket.side("{date}.csv"))
    shown = [project.cli(*c).output for c in (["run", "--date", FIRST], ["doctor"], ["validate"])]
    stored = b"".join(path.read_bytes() for path in project.folder.glob("rowcall.db*"))
    assert "1 ok" in shown[0]
    assert SECRET not in "".join(shown)
    assert SECRET.encode() not in stored


@pytest.mark.parametrize(
    ("side", "words"),
    [
        ({"files": "ftp://exports/{date}.csv"}, "start with s3://"),
        ({"files": "s3://exports-*/{date}.csv"}, "must name its bucket"),
        ({"files": "s3://b/x", "storage_options": {"secrett": "x"}}, "secret?"),
        ({"files": "s3://b/x", "storage_options": {"endpoint_url": "minio:9000"}}, "https://"),
    ],
)
def test_a_mistake_in_the_file_is_named(project, side, words):
    compare(project, side)
    assert words in project.cli("validate").output
