"""A value, planted in a row, is in no output, log, alert, page or audit row."""

import logging
import random
from itertools import product
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tests.support.leaks import all_that_is_seen, lines_with, unheard_of_word
from tests.support.orders import MARCH_1
from tests.support.project import Project
from tests.support.receivers import HttpReceiver
from tests.support.web import serving

pytestmark = pytest.mark.engine_suite

COLUMNS = {"day": "date", "id": "int", "note": "text"}
CHECK = {"name": "orders", "table": "orders", "date_column": "day", "key": "id", "compare": "all"}
CAST = "CAST(note AS INTEGER)"
RAISES = """
CREATE FUNCTION refuse(note text, state text) RETURNS int LANGUAGE plpgsql STABLE
AS $$ BEGIN RAISE 'bad note %', note USING ERRCODE = state; END $$"""
SIGNALS = """
CREATE FUNCTION refuse(note VARCHAR(99), number INT) RETURNS INT DETERMINISTIC
BEGIN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = note, MYSQL_ERRNO = number; RETURN 1; END"""
FUNCTIONS = {"postgresql": RAISES, "mariadb": SIGNALS, "mysql": SIGNALS}
# Numbers whose computation fails with an error that quotes the note. Some of the errors pose as a
# missing table, a refusal or a deadlock.
OF_MYSQL = [f"refuse(note, {number})" for number in (1644, 1146, 1213)]
FAILING = {
    "postgresql": [
        CAST,
        "numnode(to_tsquery(note))",
        "CAST(replace(note, ' ', '_') AS regclass)::int",
        *(f"refuse(note, '{state}')" for state in ("P0001", "42501", "40P01")),
    ],
    "mariadb": OF_MYSQL,
    "mysql": OF_MYSQL,
    "sqlite": ["json_extract('{}', note)"],
    "duckdb": [CAST, "CAST(error('Catalog Error: Table with name ' || note) AS INTEGER)"],
    "clickhouse": ["toInt32(assumeNotNull(note))"],
    "spark": ["CAST(raise_error(note) AS INTEGER)", CAST],
}
# A planner may run the later ones before the statement starts, and even if it is to give no row.
VIEWS = [
    "SELECT day, id, note FROM notes WHERE {0} > 0",
    "SELECT day, id, note FROM notes WHERE id = 1 AND {0} > 0 GROUP BY day, id, note",
    "SELECT day, id, note FROM notes WHERE id = (SELECT MAX({0}) FROM notes)",
]


@pytest.fixture
def words():
    chance = random.Random(0)
    return [unheard_of_word(chance), unheard_of_word(chance)]


@pytest.fixture
def chat(caplog):
    caplog.set_level(logging.DEBUG, "rowcall")
    with HttpReceiver() as receiver:
        yield receiver


@pytest.fixture
def failing(database, target, words):
    """Plants the value in the table `notes`, and gives the numbers that fail on it."""
    database.create("notes", COLUMNS, [(MARCH_1, 1, " ".join(words))])
    if database.engine in FUNCTIONS:
        database.execute("ALTER TABLE notes ADD PRIMARY KEY (id)", FUNCTIONS[database.engine])
    target.create("orders", COLUMNS, [(MARCH_1, 1, "")])
    return FAILING.get(database.engine, [CAST])


def test_a_value_that_differs_is_seen_nowhere(project, database, target, words, chat, caplog):
    database.create("orders", COLUMNS, [(MARCH_1, 1, words[0])])
    target.create("orders", COLUMNS, [(MARCH_1, 1, words[1])])
    project.configure(database, target, CHECK, alerts=[chat.apprise_url])
    seen = all_that_is_seen(project, chat, caplog)
    assert "note differs in 1 row" in chat.requests[0].json["message"]
    assert lines_with(words, seen) == []


@pytest.mark.usefixtures("slow")
def test_a_value_that_an_error_quotes_is_seen_only_in_explain(
    database, target, failing, words, chat, caplog, tmp_path, monkeypatch
):
    monkeypatch.setattr("rowcall.connectors.connector.RETRY_PAUSES", (0,))
    sides = [{"table": "notes", "where": f"{number} > 0"} for number in failing]
    for place, (view, number) in enumerate(product(VIEWS, failing[:1])):
        database.execute(f"CREATE VIEW failing_{place} AS {view.format(number)}")
        sides += [{"table": f"failing_{place}"}, {"query": view.format(number)}]
    for side in sides:
        project = Project(Path(mkdtemp(dir=tmp_path)))
        monkeypatch.chdir(project.folder)
        project.configure(database, target, CHECK | {"source": side}, alerts=[chat.apprise_url])
        seen = all_that_is_seen(project, chat, caplog)
        assert "ERROR" in chat.requests[0].json["message"], side
        assert lines_with(words, seen) == [], side
        explained = project.cli("explain", "orders", MARCH_1).stderr
        # Local Spark words a subquery's error only as a failed wait for it.
        assert lines_with([*words, "awaitresult"], explained), side


@pytest.mark.parametrize("show_values", [False, True])
def test_the_dashboard_explains_an_error_with_its_value_only_if_it_may(
    project, source, target, words, show_values
):
    for side in (source, target):
        side.create("orders", COLUMNS, [(MARCH_1, 1, words[0])])
    check = CHECK | {"source": {"where": "json_extract('{}', note) > 0"}}
    project.configure(source, target, check, show_values=show_values)
    with serving(project) as site:
        job = site.finished(
            site.post("/api/explanations", json={"table": "orders", "date": MARCH_1})
        )
    assert job["error"].startswith("In the source")
    assert (words[0] in job["error"]) == show_values


@pytest.mark.parametrize("more", [{}, {"key": "id", "compare": "all"}], ids=["counts", "values"])
def test_a_typo_in_a_where_is_named(project, database, target, more):
    for side in (database, target):
        side.create("orders", COLUMNS, [(MARCH_1, 1, "")])
    check = {"table": "orders", "date_column": "day", "source": {"where": "nite <> 'x'"}}
    project.configure(database, target, check | more)
    [result] = project.run(MARCH_1)
    assert result.verdict == "error"
    assert "nite" in result.detail.lower()
