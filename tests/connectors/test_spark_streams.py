"""Of a Spark stream's folder, only the files that its log lists are counted."""

import json
from urllib.parse import quote

import pytest

from tests.support.files import compare, export, write
from tests.support.project import counts

DAY = "2026-05-01"
PARTITION = f"date={DAY}/city=São Paulo%2F1"
# Where Spark wrote the files, which is not where they are read.
WRITTEN_TO = "s3a://elsewhere/old orders"


class Stream:
    """Its file number n has 10 ** n rows, so a count shows which files were read."""

    def __init__(self, project, bucket):
        self.project, self.bucket = project, bucket

    def fill(self, files, suffix="parquet"):
        self.suffix = suffix
        for number in range(files):
            name = f"lake/orders/{PARTITION}/part-{number}.{suffix}"
            export(self.project, name, f"FROM range({10**number}) t(id)")

    def commit(self, batch, *files, action="add"):
        paths = (f"{WRITTEN_TO}/{PARTITION}/part-{number}.{self.suffix}" for number in files)
        entries = ({"path": quote(path, ":/=ã"), "action": action} for path in paths)
        self.log(batch, "\n".join(["v1", *map(json.dumps, entries)]))

    def log(self, name, text):
        write(self.project, f"lake/orders/_spark_metadata/{name}", text)

    def result(self, pattern="lake/orders/date={date}"):
        if self.bucket:
            self.bucket.upload(self.project.folder / "lake", "lake")
        compare(self.project, self.bucket.side(pattern) if self.bucket else pattern)
        (result,) = self.project.run(DAY)
        return result


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.slow)])
def stream(request, project):
    return Stream(project, request.getfixturevalue("bucket") if request.param == "bucket" else None)


@pytest.mark.parametrize(
    ("suffix", "pattern"),
    [
        ("parquet", "lake/orders"),
        ("parquet", "lake/orders/date={date}"),
        ("parquet", "lake/*/date={date}/**/*.parquet"),
        ("csv", "lake/orders/date={date}/*/*.csv"),
        ("csv", "lake"),
    ],
)
def test_a_file_of_a_failed_batch_is_not_counted(stream, suffix, pattern):
    stream.fill(2, suffix)
    stream.commit(0, 1)
    assert stream.result(pattern).source == 10


def test_the_log_is_read_from_its_last_compact_file_on(stream):
    stream.fill(5)
    # The stream's retention has dropped file 0 from the second compact file.
    stream.commit("9.compact", 0, 1)
    stream.commit("19.compact", 1, 2)
    stream.commit(20, 3)
    stream.commit(21)
    stream.commit(22, 2, action="delete")
    stream.commit(".23.4f2a.tmp", 4)
    assert stream.result().source == 1010


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("1", ""),
        ("1", "v2\n"),
        ("1", 'v1\n{"path": "file:///orders/pa'),
        ("1", 'v1\n{"path": 1, "action": "add"}'),
        ("2", "v1"),
    ],
)
def test_a_log_that_is_not_whole_is_an_error(stream, name, text):
    stream.fill(1)
    stream.commit(0, 0)
    stream.log(name, text)
    result = stream.result()
    assert result.verdict == "error"
    assert "_spark_metadata" in result.detail


def test_a_committed_file_that_is_gone_is_an_error(stream):
    stream.fill(1)
    stream.commit(0, 0, 1)
    result = stream.result()
    assert result.verdict == "error"
    assert "part-1.parquet" in result.detail


def test_a_streams_own_folder_may_be_named_like_a_partition(project):
    for name in ("part-0.csv", "part-1.csv"):
        export(project, f"date={DAY}/{name}")
    entry = {"path": f"file:///old/date={DAY}/part-0.csv", "action": "add"}
    write(project, f"date={DAY}/_spark_metadata/0", f"v1\n{json.dumps(entry)}")
    compare(project, "date={date}")
    assert counts(project.run(DAY)) == {DAY: (3, 3)}
