"""A secret, planted in any place of the file, is in no output, log, alert, page or audit row."""

import logging
import random
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from tempfile import mkdtemp

import pytest

from rowcall.config import load_config, models
from tests.support.databases import FileDatabase
from tests.support.leaks import all_that_is_seen, lines_with, unheard_of_word
from tests.support.orders import MARCH_1
from tests.support.project import Project
from tests.support.receivers import HttpReceiver
from tests.support.servers import free_port

CHECK = {"name": "orders", "table": "orders", "date_column": "day", "key": "id", "lookback": 1}
# Results are stored under these, so the manual says that they are never secrets.
NAMES = {
    *("project", "name", "renamed_from", "schema", "table", "tables", "exclude", "files"),
    *("date_column", "updated_column", "deleted_column", "by", "key", "sums"),
    *("count", "latest_by"),
    *("compare", "ignore_columns", "owner", "owners", "tags", "description"),
}
BETWEEN = ["", " ", "'", '"', ",", "@", "/", "[", "#", "&", "%", "\\", "€", ": ", ";", "\n"]
SQL = [
    {"where": "'${PW}' <> ''"},
    {"where": "id = '${PW}'"},
    {"where": "id = ${PW}"},
    {"where": "id = = 'a long way before it, so that a server cuts its quote: ${PW}'"},
    {"query": "SELECT * FROM orders WHERE 'password=${PW}' <> ''"},
    {"query": "SELECT * FROM orders WHERE ${PW}"},
]


def keys_of(model):
    keys = (field.alias or name for name, field in model.model_fields.items())
    return [key for key in keys if key not in NAMES]


def plantings(url, receiver):
    """Gives each place of the file as its path, with a value that has ${PW} in it."""
    login, _, server = url.partition("@")
    user = login.partition("://")[2].partition(":")[0]
    with_password = f"{url.partition('://')[0]}://{user}:${{PW}}@{server}"
    source = "connections", "source"
    every_key = {
        (): models.FileKeys,
        source: models.ConnectionKeys,
        ("alerts", 0): models.AlertKeys,
        ("defaults",): models.CheckKeys,
        ("checks", 0): models.CheckKeys,
        ("checks", 0, "source"): models.OneSideKeys,
    }
    arguments = [
        {"password": "${PW}"},
        {"conninfo": "password=${PW}"},
        {"options": "-c ${PW}"},
        {"init_command": "SET ${PW}"},
    ]
    return [
        *(((*at, key), "${PW}") for at, model in every_key.items() for key in keys_of(model)),
        *((("checks", 0, "source"), side) for side in SQL),
        *(((*source, "connect_args"), one) for one in arguments),
        *((at, with_password) for at in ((*source, "url"), ("audit",))),
        ((*source, "url"), url + "?password=${PW}"),
        (("alerts", 0, "url"), f"json://bot:${{PW}}@{receiver.address}/${{PW}}"),
        (("heartbeat",), f"http://bot:${{PW}}@{receiver.address}/${{PW}}"),
        (("openlineage",), f"http://:${{PW}}@{receiver.address}/${{PW}}"),
        (("public_url",), "https://bot:${PW}@recon.example.com"),
    ]


@pytest.fixture(params=["postgresql", "mariadb"])
def shop(request, new_database, target):
    database = new_database(request.param)
    for side, ids in ((database, [1, 2]), (target, [1])):
        side.create("orders", {"day": "date", "id": "int"}, [(MARCH_1, n) for n in ids])
    return database


def test_a_secret_in_any_place_is_never_seen(shop, target, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "rowcall")
    chance = random.Random(shop.engine)
    with HttpReceiver() as chat, HttpReceiver() as refusing:
        refusing.status = 401
        plain = {
            "connections": {"source": {"url": shop.url}, "target": target},
            "alerts": [{"url": refusing.apprise_url}, chat.apprise_url],
            "defaults": {},
        }
        for place, value in plantings(shop.url, refusing):
            # Each half can be searched for by itself, whatever stands between them.
            halves = [unheard_of_word(chance), unheard_of_word(chance)]
            monkeypatch.setenv("PW", chance.choice(BETWEEN).join(halves))
            file = deepcopy(plain) | {"checks": [CHECK | {"source": {}}]}
            reduce(getitem, place[:-1], file)[place[-1]] = value
            project = Project(Path(mkdtemp(dir=tmp_path)))
            project.configure(None, None, **file)
            monkeypatch.chdir(project.folder)
            seen = all_that_is_seen(project, chat, caplog)
            seen += project.cli("explain", "orders", MARCH_1, "--format", "json").output
            leaks = lines_with(halves, seen)
            assert leaks == [], (place, value)


def test_sql_is_shown_with_its_variable_and_sent_with_its_value(project, shop, target, monkeypatch):
    monkeypatch.setenv("ID", "1")
    project.configure(shop, target, CHECK | {"source": {"where": "id = ${ID}"}})
    assert [(result.source, result.verdict) for result in project.run(MARCH_1)] == [(1, "ok")]
    [(stored,)] = FileDatabase("sqlite", project.folder / "rowcall.db").rows(
        "SELECT source_sql FROM recon_query"
    )
    assert "id = ${ID}" in stored
    assert MARCH_1 in stored
    assert "id = ${ID}" in project.cli("run", "--dry-run").stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("connections: {source: {url: 'mysql://db/x', password: ab,hunter2}}", "with a comma"),
        (
            "connections: {s: {url: 'mysql://db/x', connect_args: {pw: ab, hunter2}}}",
            "with a comma",
        ),
        (
            "connections: {source: {url: 'mysql://db/x', password: '${file:hunter2}'}}",
            "no variable",
        ),
        ("connections: {source: {url: mysql://u:ab,hunter2@db:3306/x}}", "with a comma"),
        ("connections: {s: {url: 'mysql://db/x', connect_args: {a: b,hunter2:c}}}", "with a comma"),
        ("heartbeat: http://bot:hunter2/x@beat.invalid", "%2F"),
        ("heartbeat: #hunter2", "heartbeat is empty"),
        ("heartbeat: 'http://[hunter2]/'", "must be an http"),
        ("public_url: https://bot:hunter2@recon.invalid", "has a login in it"),
    ],
)
def test_a_mistyped_password_is_refused_without_showing_it(project, line, words):
    project.write(f"{line}\nchecks: [{{table: orders}}]")
    outcome = project.cli("run")
    assert (outcome.exit_code, words in outcome.stderr) == (2, True)
    assert "hunter2" not in outcome.output


def test_what_only_looks_like_a_variable_can_be_meant_literally(project):
    project.write("""
        connections:
          source: {url: 'mysql://db/x', password: '$${file:pw}'}
          target: mysql://db/y
        checks: [{table: orders, where: "body <> '${user.name}'"}]
    """)
    config = load_config(project.path)
    assert config.connections["source"].url.password == "${file:pw}"
    assert config.checks[0].source.where == ("body <> '${user.name}'",)


def test_a_typed_password_with_a_space_in_a_connection_string_is_not_shown(project, target):
    arguments = {"conninfo": "password=ab hunter2"}
    project.configure(
        {"url": "postgresql://127.0.0.1:1/x", "connect_args": arguments}, target, CHECK
    )
    outcome = project.cli("run", "--date", MARCH_1)
    assert (outcome.exit_code, "hunter2" in outcome.output) == (3, False)


def test_a_bug_shows_where_it_is_and_not_its_message(project, source, target, monkeypatch):
    def fail(*_):
        raise KeyError(secret)

    secret = "hunter2"
    monkeypatch.setattr("rowcall.actions.counting.look_up", fail)
    project.configure(source, target, CHECK)
    outcome = project.cli("run", "--date", MARCH_1)
    assert "raise KeyError(secret)" in outcome.stderr
    assert "hunter2" not in outcome.output


def test_a_value_that_is_escaped_for_sql_is_not_shown_unescaped(project, shop, target, monkeypatch):
    monkeypatch.setenv("PW", "zq''wx9!k")
    project.configure(shop, target, CHECK | {"source": {"where": "id = '${PW}'"}})
    assert "wx9" not in project.cli("run", "--date", MARCH_1).output


def test_a_password_that_is_typed_into_sql_is_masked(project, shop, target):
    project.configure(shop, target, CHECK | {"source": {"where": "'password=hunter2 x' <> ''"}})
    assert "'password=*** x'" in project.cli("run", "--dry-run").stdout


def test_variables_that_are_ordinary_words_leave_an_error_its_cause(project, target, monkeypatch):
    for name, value in {"STATUS": "refused", "N": "0", "HOST": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    check = CHECK | {"source": {"where": "status <> '${STATUS}' AND id > ${N}"}}
    project.configure(f"postgresql://recon@${{HOST}}:{free_port()}/shop", target, check)
    [result] = project.run(MARCH_1)
    assert 'server at "127.0.0.1"' in result.detail
    assert "Connection refused" in result.detail
