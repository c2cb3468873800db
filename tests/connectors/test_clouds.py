"""Files on GCS and Azure count as on a disk, and no failure reads as 0 rows."""

import json
import sys
import threading
from datetime import UTC, datetime, timedelta
from functools import partialmethod
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from azure.storage.blob import generate_container_sas
from azure.storage.blob.aio import ContainerClient
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from deltalake import DeltaTable, write_deltalake

from tests.support.clouds import ACCOUNT, ACCOUNT_KEY, answering
from tests.support.files import ORDERS, compare, export, write
from tests.support.iceberg import Warehouse
from tests.support.lakes import FIRST, SECOND, assert_has, orders
from tests.support.project import at, by_day, counts
from tests.support.proxy import Proxy

ONE_ROW = b"id\n1\n"


@pytest.fixture(params=["gcs", "azure"])
def cloud(request, new_cloud_bucket):
    return new_cloud_bucket(request.param)


@pytest.fixture
def gcs(new_cloud_bucket):
    return new_cloud_bucket("gcs")


@pytest.fixture
def azure(new_cloud_bucket):
    return new_cloud_bucket("azure")


def error_of(project, side):
    compare(project, side, allow_empty=True)
    (result,) = project.run(FIRST)
    assert (result.verdict, result.source) == ("error", None)
    return result.detail


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
@pytest.mark.parametrize("kind", ["bucket", "gcs", "azure"], ids=["s3", "gcs", "azure"])
def test_a_bucket_is_compared_by_value_and_its_wrong_row_is_named(
    project, request, slow, kind, suffix
):
    cloud = request.getfixturevalue(kind)
    export(project, f"{FIRST}.parquet")
    compare(project, "{date}.parquet", cloud.side("{date}." + suffix), key="id", compare="all")
    cloud.put({f"{FIRST}.{suffix}": export(project, f"right.{suffix}")})
    assert by_day(project.run(FIRST), "verdict", "depth") == {FIRST: ("ok", "values")}
    wrong = f"SELECT * REPLACE (if(id = 2, 'us', region) AS region) {ORDERS}"
    cloud.put({f"{FIRST}.{suffix}": export(project, f"wrong.{suffix}", wrong)})
    assert by_day(project.run(FIRST), "cause") == {FIRST: ("values_differ",)}
    listed = project.cli("explain", "orders", FIRST, "--format", "csv").stdout
    assert listed.splitlines()[1:] == ["changed,2"]


@pytest.mark.parametrize("pattern", ["in/date={date}", "in/*={date}/**/*.csv"])
def test_a_folder_is_its_objects_without_markers(project, cloud, pattern):
    names = "a.csv", "late/é +%20#[1].csv", "_temporary/b.csv"
    cloud.put({f"in/date={day}/{name}": ONE_ROW for name in names for day in (FIRST, SECOND)})
    compare(project, cloud.side(pattern), lookback=1)
    assert counts(project.run(FIRST)) == {FIRST: (2, 2)}
    assert project.cli("doctor").exit_code == 0


def test_lake_tables_are_read_in_a_bucket(project, cloud):
    rows = orders((1, FIRST, "new"), (2, FIRST, "new"))
    write_deltalake(project.folder / "lake/delta", rows, partition_by=["day"])
    DeltaTable(project.folder / "lake/delta").delete("id = 2")
    Warehouse(project.folder).create(rows).delete("id = 2")
    cloud.upload(project.folder / "lake", "moved")
    assert_has(project, cloud.side("moved/delta"), rows[:1])
    assert_has(project, cloud.side("moved/orders") | {"assume_committed": True}, rows[:1])


def test_history_finds_the_old_days_of_a_bucket(project, cloud):
    for day in ("2026-02-01", "2026-02-02", "2026-03-01", FIRST):
        write(project, f"{day}.csv", ONE_ROW.decode())
        cloud.put({f"{day}.csv": b"id\n" if day == "2026-02-02" else ONE_ROW})
    compare(project, "{date}.csv", cloud.side("{date}.csv"), lookback=1)
    verdicts = by_day(project.run(clock=at(f"{SECOND} 12:00")), "verdict")
    assert verdicts == {FIRST: ("ok",), "2026-02-02": ("failed",), "history": ("failed",)}


def test_a_missing_bucket_is_an_error(project, cloud):
    side = cloud.side("") | {"files": cloud.scheme + "no-such/{date}.csv"}
    assert "there is no such" in error_of(project, side)


def test_a_wrong_prefix_is_an_error(project, cloud):
    cloud.put({f"in/{FIRST}.csv": ONE_ROW})
    assert "on any date" in error_of(project, cloud.side("on/{date}.csv"))


def test_a_server_that_is_gone_is_an_error(project, cloud, monkeypatch):
    # The clients would wait for up to half a minute between their tries.
    monkeypatch.setattr("rowcall.connectors.files.azure.RETRIES", {"retry_total": 0})
    monkeypatch.setattr("gcsfs.retry.is_retriable", lambda _: False)
    side = cloud.side("{date}.csv", "http://127.0.0.1:1")
    assert "check the network" in error_of(project, side)


@pytest.mark.parametrize(
    ("login", "words"),
    [
        (f"AccountName={ACCOUNT};AccountKey=d3Jvbmcta2V5LWZvci10ZXN0cw==", "the key is refused"),
        ("SharedAccessSignature=sv=2025-01-05&sr=c&sp=rl&sig=d3Jvbmcta2V5", "the key is refused"),
        ("AccountKey", "missing or malformed"),
    ],
)
def test_a_key_that_azure_refuses_is_an_error_that_does_not_show_it(project, azure, login, words):
    azure.put({f"{FIRST}.csv": ONE_ROW})
    detail = error_of(project, azure.side("{date}.csv", login=login))
    assert words in detail
    assert "d3Jvbmcta2V5" not in detail + project.cli("doctor").output


@pytest.mark.parametrize(("rights", "verdict"), [("rl", "ok"), ("r", "error"), ("l", "error")])
def test_a_signature_must_let_rowcall_list_and_read(project, azure, rights, verdict):
    azure.put({f"{FIRST}.csv": ONE_ROW})
    expiry = datetime.now(UTC) + timedelta(hours=1)
    token = generate_container_sas(ACCOUNT, azure.name, ACCOUNT_KEY, None, rights, expiry)
    compare(project, azure.side("{date}.csv", login=f"SharedAccessSignature={token}"))
    (result,) = project.run(FIRST)
    assert result.verdict == verdict
    assert verdict == "ok" or "to list and read" in result.detail


def test_the_folders_of_data_lake_storage_are_no_files(project, azure):
    azure.put({FIRST: b"", f"{FIRST}/eu.parquet": b""}, metadata={"hdi_isfolder": "true"})
    azure.put({f"{FIRST}/eu.parquet/0.parquet": export(project, "rows.parquet")})
    host = f"{azure.name}@{ACCOUNT}.dfs.core.windows.net"
    compare(project, azure.side("") | {"files": f"abfss://{host}/{{date}}"})
    assert counts(project.run(FIRST)) == {FIRST: (3, 3)}


def test_a_listing_of_azure_in_several_pages_is_whole(project, azure, monkeypatch):
    azure.put({f"{FIRST}/{number}/0.csv": ONE_ROW for number in range(3)})
    for name in ("walk_blobs", "list_blobs"):
        in_small_pages = partialmethod(getattr(ContainerClient, name), results_per_page=1)
        monkeypatch.setattr(ContainerClient, name, in_small_pages)
    compare(project, azure.side("{date}"), azure.side("{date}/*/*.csv") | {"where": "true"})
    assert counts(project.run(FIRST)) == {FIRST: (3, 3)}


def test_a_blob_that_is_replaced_while_it_is_read_is_an_error(project, azure):
    azure.put({f"{FIRST}.csv": ONE_ROW})
    write(project, f"{FIRST}.csv", "id\n1\n")
    once = threading.Lock()

    def replace_it(data):
        if b"bytes=" in data and once.acquire(blocking=False):
            azure.put({f"{FIRST}.csv": b"id\n2\n"})

    with Proxy(azure.server.endpoint) as proxy:
        proxy.on_request = replace_it
        compare(project, "{date}.csv", azure.side("{date}.csv", proxy.url))
        assert "replaced while it was read" in project.run(FIRST)[0].detail


def test_diff_finds_azures_key_in_the_environment(project, azure, monkeypatch):
    azure.put({"orders.jsonl": export(project, "orders.jsonl")})
    (login,) = azure.options(azure.server.endpoint).values()
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", login)
    export(project, "orders.parquet")
    outcome = project.cli("diff", "orders.parquet", f"az://{azure.name}/orders.jsonl")
    assert outcome.exit_code == 0, outcome.output


def passed_on(gcs, request):
    reply = requests.get(gcs.server.endpoint + request.path, headers=dict(request.headers))
    return reply.status_code, reply.content


@pytest.mark.parametrize(
    ("status", "message", "words"),
    [
        (401, "Anonymous caller", "the key is missing or refused"),
        (403, "does not have access", "storage.objects.list"),
        (400, "Bucket is a requester pays bucket", "set requester_pays"),
    ],
)
def test_googles_refusal_is_an_error_with_its_remedy(project, gcs, status, message, words):
    with answering(lambda _: (status, {"error": {"code": status, "message": message}})) as endpoint:
        assert words in error_of(project, gcs.side("{date}.csv", endpoint))


def test_a_listing_of_gcs_in_several_pages_is_whole(project, gcs):
    gcs.put({f"{FIRST}/{number}.csv": ONE_ROW for number in range(3)})

    def an_object_a_page(request):
        status, content = passed_on(gcs, request)
        query = parse_qs(urlsplit(request.path).query)
        if "prefix" not in query:
            return status, content
        (token,) = query.get("pageToken", ["0"])
        items = json.loads(content)["items"][int(token) :]
        return status, {"items": items[:1], "nextPageToken": items[1:] and str(int(token) + 1)}

    with answering(an_object_a_page) as endpoint:
        compare(project, gcs.side("{date}/*.csv", endpoint))
        assert counts(project.run(FIRST)) == {FIRST: (3, 3)}


def test_a_service_accounts_key_is_read_from_its_file(project, gcs):
    gcs.put({f"{FIRST}.csv": ONE_ROW})

    def google(request):
        if request.path == "/token":
            return 200, {"access_token": "granted", "expires_in": 3600}
        is_known = request.headers["Authorization"] == "Bearer granted"
        return passed_on(gcs, request) if is_known else (401, {})

    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    secret = rsa.generate_private_key(65537, 2048).private_bytes(serialization.Encoding.PEM, *plain)
    with answering(google) as endpoint:
        assert "token is missing" in error_of(project, gcs.side("{date}", endpoint, token="key"))
        account = {"client_email": "recon@example.com", "token_uri": f"{endpoint}/token"}
        write(project, "key.json", json.dumps(account | {"private_key": secret.decode()}))
        compare(project, gcs.side("{date}.csv", endpoint, token="key.json"))
        assert counts(project.run(FIRST)) == {FIRST: (1, 1)}


@pytest.mark.parametrize(
    ("scheme", "extra", "library"), [("gs", "gcs", "gcsfs.core"), ("az", "azure", "adlfs")]
)
def test_without_its_extra_a_bucket_is_an_error(project, monkeypatch, scheme, extra, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"rowcall.connectors.files.{extra}", raising=False)
    assert f'pip install ".[{extra}]"' in error_of(project, scheme + "://exports/{date}.csv")


def test_an_option_of_another_cloud_is_a_mistake(project):
    compare(project, {"files": "gs://exports/x.csv", "storage_options": {"secret": "x"}})
    assert "take no secret" in project.cli("validate").output
