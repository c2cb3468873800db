"""Which edits of the file change a check's definition."""

import json

import pytest

from rowcall.config import load_config
from rowcall.config.definition import define
from rowcall.config.likeness import likeness

SOURCE, TARGET = "postgresql://recon@db/shop", "postgresql://recon@dwh/analytics"
ORDERS = {"table": "orders", "date_column": "created_at"}


@pytest.fixture
def fingerprint(project):
    def of(check=(), target=TARGET, **top_level):
        project.configure(SOURCE, target, ORDERS | dict(check), **top_level)
        return define(load_config(project.path).entries[0], {}).fingerprint

    return of


def test_each_of_these_edits_gives_another_definition(fingerprint):
    edits = [
        {},
        {"table": "sales"},
        {"table": "dev.orders"},
        {"table": '"dev.orders"'},
        {"target": "source"},
        {"target": {"table": "stg_orders"}},
        {"source": {"query": "SELECT * FROM orders"}},
        {"source": {"query": "SELECT * FROM sales"}},
        {"source": {"files": "orders.csv"}},
        {"source": {"files": "orders.csv", "header": False}},
        {"source": {"files": "sales.csv"}},
        {"date_column": "paid_at"},
        {"date_column": None},
        {"date_format": "epoch_s"},
        {"stored_in": "Asia/Tokyo"},
        {"timezone": "Asia/Tokyo"},
        {"day_start": "06:00"},
        {"where": "paid"},
        {"source": {"where": "paid"}},
        {"target": {"where": "paid"}},
        {"deleted_column": "deleted_at"},
        {"by": "id"},
        {"key": "id"},
        {"sums": "id"},
        {"key": "auto"},
        {"compare": "all"},
        {"compare": ["all"]},
        {"compare": "all", "ignore_columns": "note"},
        {"compare": ["all"], "target": {"compare": ["every"]}},
        {"tolerance": "1%"},
        {"tolerance": "1 row"},
        {"allow_dropped": "1 row"},
    ]
    found = [fingerprint(edit) for edit in edits]
    found.append(fingerprint(target={"url": TARGET, "stored_in": "Europe/Paris"}))
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    "edit",
    [
        {"check": {"name": "sales", "renamed_from": "orders"}},
        {"check": {"since": "30d", "sweep": "9d", "sweep_rows": "1,000", "grace": "6h"}},
        {"check": {"lookback": 3, "allow_empty": True, "holidays": "sun", "volume": "off"}},
        {"check": {"tolerance": 0, "stored_in": "UTC", "timezone": "UTC", "day_start": "0:00"}},
        {"check": {"date_column": ["created_at"]}},
        {"check": {"compare": "off", "ignore_columns": "note"}, "show_values": True},
        {"target": {"url": TARGET, "password": "new", "schema": "dev", "timeout": "1m"}},
        {"schedule": "0 5 * * *"},
    ],
    ids=str,
)
def test_these_edits_keep_it(fingerprint, edit):
    assert fingerprint(**edit) == fingerprint()


@pytest.mark.parametrize(
    ("check", "edit", "is_alike"),
    [
        ({}, {"source": {"table": "sales"}}, True),
        ({}, {"key": "id", "by": "region", "tolerance": "1%"}, True),
        ({}, {"target": {"table": "sales"}}, False),
        ({}, {"target": {"deleted_column": "deleted_at"}}, False),
        ({}, {"timezone": "Asia/Tokyo"}, False),
        ({"date_column": ["paid_at", "created_at"]}, {"source": {"where": "paid"}}, True),
        ({"date_column": ["paid_at", "created_at"]}, {"source": {"table": "sales"}}, False),
        ({"key": "id", "target": {"latest_by": "version"}}, {"key": "number"}, False),
        ({"key": "auto", "target": {"latest_by": "version"}}, {"source": {"table": "x"}}, False),
    ],
    ids=str,
)
def test_which_edits_keep_the_targets_rows(project, check, edit, is_alike):
    def settings(keys):
        project.configure(SOURCE, TARGET, ORDERS | keys)
        return json.loads(define(load_config(project.path).entries[0], {}).settings)

    assert bool(likeness(settings(check), settings(check | edit))) == is_alike


def test_files_in_the_home_folder_have_one_definition_whoever_asks(fingerprint, monkeypatch):
    check = {"source": {"files": "~/orders.csv"}}
    mine = fingerprint(check)
    monkeypatch.setenv("HOME", "/home/somebody-else")
    assert fingerprint(check) == mine


def test_fingerprints_stay_as_audit_databases_have_them(fingerprint):
    """If this fails, an upgrade would make every stored result lapse."""
    everything = {
        "source": {"files": "{date}.csv", "delimiter": ";"},
        "target": {"query": "SELECT * FROM orders", "date_format": "yyyymmdd"},
        "timezone": "Asia/Tokyo",
        "day_start": "06:00",
        "stored_in": "UTC",
        "where": "paid",
        "deleted_column": "deleted_at",
        "by": "region",
        "key": "id",
        "sums": "amount",
        "tolerance": ["1%", "5 rows"],
        "allow_dropped": "2 rows",
    }
    assert [fingerprint(), fingerprint(everything)] == [
        "f652c56ed4fcbc56ae2934f197deb520",
        "c56699ed726e2bf065d4e582ff8dffd3",
    ]
