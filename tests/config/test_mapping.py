"""A mapping in place of the file."""

from copy import deepcopy
from datetime import date, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import make_url

import rowcall
from rowcall.config import load_config
from tests.support.orders import MARCH_1, ORDERS, create_orders

CONNECTIONS = {"source": "sqlite:///shop.db", "target": "sqlite:///dwh.db"}


def test_it_is_run_and_read_without_a_file(project, source, target, monkeypatch):
    create_orders(source, {MARCH_1: 3})
    create_orders(target, {MARCH_1: 2})
    monkeypatch.setenv("DWH", target.url)
    config = {"connections": {"source": source.url, "target": "${DWH}"}, "checks": [ORDERS]}
    given = deepcopy(config)
    assert [result.delta for result in rowcall.run(config, date=MARCH_1)] == [-1]
    assert rowcall.status(config, require=MARCH_1).exit_code == 1
    assert len(rowcall.history(config, start=MARCH_1, end=MARCH_1)) == 1
    assert rowcall.explain(config, "orders", MARCH_1).table == "orders"
    assert config == given
    assert (project.folder / "rowcall.db").exists()


def test_values_of_python_mean_what_the_file_would(project):
    project.write("""
        timezone: Europe/Berlin
        day_start: 06:00
        connections:
          source: {url: "mysql://recon:p%40ss@db/shop", connect_args: {read_timeout: 5}}
          target: sqlite:///dwh.db
        checks:
          - {table: orders, date_column: day, key: [id, line], grace: 90m, since: 2024-03-01,
             lookback: 3, allow_empty: true, volume: off, columns: {price: {within: 0.00001}}}
    """)
    url = make_url("mysql://recon:p%40ss@db/shop")
    check = {
        "table": "orders",
        "date_column": "day",
        "key": ("id", "line"),
        "grace": timedelta(minutes=90),
        "since": date(2024, 3, 1),
        "lookback": 3,
        "allow_empty": True,
        "volume": False,
        "columns": {"price": {"within": 1e-5}},
    }
    mapping = {
        "timezone": ZoneInfo("Europe/Berlin"),
        "day_start": time(6),
        "connections": CONNECTIONS | {"source": {"url": url, "connect_args": {"read_timeout": 5}}},
        "checks": [check],
    }
    assert load_config(mapping) == load_config(project.path)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"date_colum": "day"}, r"^config\['checks'\]\[0\]\['date_colum'\]: unknown key date_col"),
        ({"key": {"id", "line"}}, "a set cannot stand here"),
        ({"where": "id = ${UNSET}"}, "the variable UNSET is not set"),
        ({"where:hunter2": None}, r"^config\['checks'\]\[0\]: where: needs a space after its \w+$"),
    ],
)
def test_a_mistake_names_its_place(keys, words):
    with pytest.raises(rowcall.ConfigError, match=words):
        rowcall.run({"connections": CONNECTIONS, "checks": [{"table": "orders", **keys}]})


def test_an_empty_mapping_is_not_taken_for_the_usual_file(project, source, target):
    project.configure(source, target, ORDERS)
    with pytest.raises(rowcall.ConfigError, match="checks is missing"):
        rowcall.run({})
