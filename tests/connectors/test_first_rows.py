"""A CSV file of text may lack its header unseen. Its first row is still not stored or logged."""

import logging

import pytest

from tests.support.files import compare, export, write
from tests.support.project import by_day

FIRST, SECOND = "2026-05-01", "2026-05-02"
HEADER = "name,city\n"
ROWS = "Lovelace,Marylebone\nHopper,Arlington\n"
PEOPLE = "FROM (VALUES ('Lovelace', 'Marylebone'), ('Hopper', 'Arlington')) t(name, city)"


@pytest.fixture
def run(project, caplog):
    """Counts both days, and sees that the first row is in no result, log or file of the audit."""

    def results():
        before = set(project.folder.rglob("*"))
        with caplog.at_level(logging.DEBUG, "rowcall"):
            found = project.run(start=FIRST, end=SECOND)
        audit = [path for path in project.folder.rglob("*") if path not in before]
        stored = b"".join(path.read_bytes() for path in audit if path.is_file())
        assert b"orders" in stored
        for value in ("Lovelace", "Marylebone"):
            assert value not in f"{found} {caplog.text} {stored}"
        return by_day(found, "verdict", "detail")

    for day in (FIRST, SECOND):
        export(project, f"{day}.parquet", PEOPLE)
    return results


@pytest.mark.parametrize("first_file", [ROWS, HEADER + ROWS], ids=["no file", "one file"])
@pytest.mark.parametrize("csv_is_source", [True, False])
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"key": "name"}, "no column name"),
        ({"key": "name", "compare": "all"}, "no column name"),
        ({"key": "city", "header": True}, "no column city"),
        ({"compare": "all"}, "set header"),
    ],
)
def test_a_missing_header_is_an_error_with_a_remedy(
    project, run, first_file, csv_is_source, keys, words
):
    write(project, f"{FIRST}.csv", first_file)
    write(project, f"{SECOND}.csv", ROWS)
    keys = dict(keys)
    csv = {"files": "{date}.csv", "header": keys.pop("header", None)}
    sides = [csv, "{date}.parquet"] if csv_is_source else ["{date}.parquet", csv]
    compare(project, *sides, **keys)
    verdict, detail = run()[SECOND]
    assert verdict == "error"
    assert words in detail
    assert "header: false" in detail


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (ROWS, {"compare": "all"}),
        (ROWS, {"compare": ["city"]}),
        (ROWS, {"where": "city <> ''"}),
        ("Lovelace,Lovelace\nHopper,Arlington\n", {"compare": "all"}),
        ("Lovelace,Marylebone\n", {"key": "name"}),
    ],
)
def test_nor_is_the_row_quoted_if_both_sides_lack_one(project, run, text, keys):
    for folder in ("in", "out"):
        write(project, f"{folder}/{SECOND}.csv", text)
    compare(project, "in/{date}.csv", "out/{date}.csv", **keys)
    assert run()[SECOND][0] == "error"


def test_nor_for_a_date_column(project, run):
    write(project, "all.csv", ROWS)
    compare(project, "all.csv", date_column="made")
    assert "no column made" in run()[SECOND][1]


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        ("{date}.parquet", {}),
        ("out/{date}.csv", {"key": "name"}),
        ({"files": "out/{date}.csv", "header": True}, {}),
    ],
)
def test_the_other_side_a_named_column_or_a_key_confirms_a_header(project, run, target, keys):
    for folder in ("in", "out"):
        write(project, f"{folder}/{SECOND}.csv", HEADER + ROWS)
    compare(project, "in/{date}.csv", target, compare="all", **keys)
    assert run()[SECOND][0] == "ok"
