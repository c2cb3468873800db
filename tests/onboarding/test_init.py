import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from rowcall.config import load_config
from rowcall.onboarding.matching import match_tables
from rowcall.onboarding.names import event_rank
from tests.support.messy import Messy

pytestmark = pytest.mark.engine_suite

# The default has every style of table twice; set it to 300 for a full-size trial.
TABLES = int(os.environ.get("ROWCALL_TEST_MESSY_TABLES", "32"))
DAYS = [(datetime.now(UTC) - timedelta(days=age)).date() for age in range(1, 15)]


def create_both(source, target, table="orders"):
    for database in (source, target):
        database.create(table, {"created_at": "date"}, DAYS * 20)


def test_a_messy_schema_gives_every_planted_fault_and_nothing_else(project, new_database):
    messy = Messy(new_database("mysql"), new_database("postgresql"))
    messy.build(TABLES)
    assert project.cli("init", messy.source.url, messy.target.url).exit_code == 0
    assert project.cli("doctor").exit_code == 0
    report = project.run()
    found = {(r.table, str(r.slot), r.cause or r.status) for r in report if r.verdict != "ok"}
    assert found == messy.planted
    assert len({result.table for result in report}) == TABLES + 3
    assert len(project.path.read_text().splitlines()) < 60 + TABLES // 5


def test_the_file_runs_as_it_is(project, sides):
    create_both(*sides)
    assert project.cli("init", *(side.url for side in sides)).exit_code == 0
    assert {(r.scope, r.source, r.target, r.verdict) for r in project.run()} == {
        ("day", 20, 20, "ok"),
        ("history", 140, 140, "ok"),
    }


@pytest.mark.parametrize("created_at", ["1970-01-20 12:00:00", None])
def test_a_table_without_a_real_date_is_counted_whole(project, sides, slow, created_at):
    create_both(*sides)
    for side in sides:
        side.create("clicks", {"id": "int", "created_at": "timestamp"}, [(1, created_at)] * 3)
    assert project.cli("init", *(side.url for side in sides)).exit_code == 0
    assert [(r.scope, r.source, r.verdict) for r in project.run(tables="clicks")] == [
        ("total", 3, "ok")
    ]


def test_odd_names_load_back_as_they_are(project, tmp_path):
    names = ["it's", 'a "b"', "a.b", "${HOME}", "$${HOME}", "a${b", "null", "~", "*", "a[1]", "1"]
    names += ["größe 日本", "a, b: #c", "?a", ": a", "a\x85b", "back\\slash " * 12 + "end"]
    names += [f"order details of year {year}" for year in range(2000, 2012)]
    for side in ("source", "target"):
        with closing(sqlite3.connect(tmp_path / f"{side}.db")) as database:
            for name in names:
                quoted = name.replace('"', '""')
                database.execute(f'CREATE TABLE "{quoted}" ("${{made}} at" date)')
    urls = [f"sqlite:///{tmp_path}/{side}.db" for side in ("source", "target")]
    assert project.cli("init", *urls).exit_code == 0
    # The tables are empty, so each passes only if the list with allow_empty names it.
    report = project.run()
    assert {result.verdict for result in report} == {"ok"}
    assert len({result.table for result in report}) == len(names)
    lines = project.path.read_text().split("\n")
    assert "  date_column: ['$${made} at']" in lines
    assert all(any(name in line for line in lines) for name in names[-12:])
    assert all(line == line.rstrip() and (len(line) < 110 or "slash" in line) for line in lines)


def test_nothing_is_overwritten(project, source, target):
    create_both(source, target)
    project.write("mine")
    outcome = project.cli("init", source.url, target.url)
    assert (outcome.exit_code, project.path.read_text()) == (2, "mine")


@pytest.mark.parametrize("form", ["{user}:s3cr%40t@{rest}", "{user}@{rest}?password=s3cr%40t"])
def test_a_password_becomes_a_variable(project, new_database, target, monkeypatch, form):
    source = new_database("postgresql")
    create_both(source, target)
    user, rest = source.add_reader("s3cr@t", ["orders"]).split("@")
    outcome = project.cli("init", form.format(user=user, rest=rest), target.url)
    assert "s3cr" not in project.path.read_text() + outcome.output
    assert "export SOURCE_PASSWORD" in outcome.stdout
    monkeypatch.setenv("SOURCE_PASSWORD", "s3cr@t")
    assert project.run().exit_code == 0


def test_a_relative_file_is_found_from_another_folder(project, source, target, tmp_path):
    create_both(source, target)
    (tmp_path / "etc").mkdir()
    project.cli("init", f"sqlite:///{source.path.name}", target.url, "-c", "etc/shop.yml")
    assert load_config("etc/shop.yml").connections["source"].url.database == str(source.path)


def test_without_a_pair_of_tables_no_file_is_written(project, source, target):
    source.create("orders", {"id": "int"})
    outcome = project.cli("init", source.url, target.url)
    assert (outcome.exit_code, project.path.exists()) == (2, False)
    assert "--target-schema" in outcome.stderr


@pytest.mark.parametrize(
    "name",
    ["updated_at", "lastModified", "_fivetran_synced", "loaded_at", "etl_ts", "date_of_birth"],
)
def test_these_are_never_the_business_date(name):
    assert event_rank(name) is None


def test_creation_comes_before_other_events_and_those_before_later_ones():
    assert [event_rank(n) for n in ("createdAt", "downloaded_at", "shipped_at")] == [0, 1, 2]


def test_a_longer_name_is_not_taken_for_a_copy():
    matching = match_tables(["orders", "old_orders", "users"], ["old_orders", "users"])
    assert matching.pairs == {"old_orders": "old_orders", "users": "users"}


def test_it_names_a_source_whose_clock_is_not_in_utc(project, new_database, source, target):
    in_los_angeles = new_database("postgresql")
    for side in (in_los_angeles, source, target):
        side.create("orders", {"id": "int", "created_at": "timestamp"})
    said = project.cli("init", in_los_angeles.url, target.url).stdout
    assert "server is in America/Los_Angeles" in said and "a stored_in" in said
    assert "stored_in" not in project.cli("init", source.url, target.url, "-c", "b.yml").stdout
