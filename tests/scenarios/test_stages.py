"""Chains of stages: a loss is one incident at its hop, and each stage is read once."""

import re
from collections import Counter

import pytest

import rowcall
from rowcall.config import load_config
from rowcall.connectors.connector import Connector
from rowcall.errors import ConfigError
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3
from tests.support.project import at, but_history
from tests.support.receivers import HttpReceiver
from tests.support.web import MARCH_4, serve_fixture  # noqa: F401

COLUMNS = {"id": "int", "created_at": "timestamp", "amount": "int"}
DAYS = MARCH_1, MARCH_2, MARCH_3
ROWS = [(n, f"{DAYS[n % 3]} 12:00:00", n * 10) for n in range(30)]
MART = {"name": "mart", "table": "daily", "date_column": "day", "count": "n", "sums": "revenue"}
CHAIN = {
    "name": "orders",
    "date_column": "created_at",
    "lookback": 3,
    "sums": "amount",
    "stages": [
        {"name": "shop", "table": "orders"},
        {"name": "raw", "table": "raw"},
        {"name": "staging", "table": "staging"},
        MART,
    ],
}


@pytest.fixture
def pipeline(project, new_database):
    """Builds each stage from the one before, so that what one loses the later ones lack too."""
    shop, warehouse = new_database("mariadb"), new_database("postgresql")

    def build(raw="true", staging="true", check=CHAIN, **top_level):
        warehouse.execute(
            "DROP TABLE IF EXISTS raw, staging, daily",
            f"CREATE TABLE raw AS SELECT * FROM loaded WHERE {raw}",
            f"CREATE TABLE staging AS SELECT * FROM raw WHERE {staging}",
            "CREATE TABLE daily AS SELECT created_at::date AS day, id % 2 AS kind, COUNT(*) AS n,"
            " SUM(amount) AS revenue FROM staging GROUP BY 1, 2",
        )
        project.configure(shop, warehouse, check, **top_level)
        return warehouse

    shop.create("orders", COLUMNS | {"id": "int PRIMARY KEY"}, ROWS)
    warehouse.create("loaded", COLUMNS, ROWS)
    return build


def failures(project, **options):
    results = but_history(project.run(clock=MARCH_4, **options))
    return {(r.table, str(r.slot), r.source, r.target) for r in results if r.verdict != "ok"}


@pytest.mark.parametrize("depth", [{}, {"key": "auto"}, {"compare": "all"}])
def test_a_loss_is_one_incident_at_its_hop(project, pipeline, depth):
    pipeline(staging="id <> 4", check=CHAIN | depth)
    assert failures(project) == {("orders/staging", MARCH_2, 10, 9)}
    assert len(project.cli("incidents", "--format", "csv").stdout.splitlines()) == 2
    if depth:
        explained = rowcall.explain(project.path, "orders/staging", MARCH_2)
        assert explained.as_record(show_values=False)["missing"]["keys"] == [4]


def test_each_hop_is_as_deep_as_its_stages_allow(project, pipeline):
    pipeline(check=CHAIN | {"compare": "all"})
    assert {(r.table, r.verdict, r.depth) for r in project.run(clock=MARCH_4, tables="orders")} == {
        ("orders/raw", "ok", "values"),
        ("orders/staging", "ok", "values"),
        ("orders/mart", "ok", "counts"),
    }


@pytest.mark.parametrize(
    ("change", "cause"), [("n = n + 1", "extra_rows"), ("revenue = 1", "sum_differs")]
)
def test_an_aggregate_is_held_to_its_count_and_totals(project, pipeline, change, cause):
    pipeline().execute(f"UPDATE daily SET {change} WHERE day = '{MARCH_3}' AND kind = 0")
    found = [r for r in but_history(project.run(clock=MARCH_4)) if r.verdict != "ok"]
    assert [(r.table, str(r.slot), r.cause) for r in found] == [("orders/mart", MARCH_3, cause)]


def test_rows_that_were_loaded_twice_fail_only_where_that_happened(project, pipeline):
    pipeline().insert("loaded", ROWS[:1])
    pipeline(check=CHAIN | {"compare": "all"})
    assert failures(project) == {("orders/raw", MARCH_1, 10, 11)}


def test_a_later_hop_has_the_first_stages_key_when_it_runs_alone(project, pipeline):
    pipeline(check=CHAIN | {"key": "auto"}).execute("UPDATE staging SET id = 99 WHERE id = 4")
    assert failures(project, tables="orders/staging") == {("orders/staging", MARCH_2, 10, 10)}


def test_a_hops_gate_needs_the_hops_before_it(project, pipeline):
    pipeline(raw="id <> 4")
    project.run(clock=MARCH_4)

    def gate(name, day):
        return project.cli("status", name, "--require", day).exit_code

    assert [gate("orders/mart", day) for day in DAYS] == [0, 1, 1]
    assert gate("orders", MARCH_2) == 1
    assert project.run(MARCH_2, tables="orders/mart", clock=MARCH_4).exit_code == 1
    pipeline(staging="id <> 4")
    # The row is new in raw, so staging has until the next night.
    project.run(clock=at("2024-03-04 03:00"))
    assert (gate("orders/raw", MARCH_2), gate("orders/mart", MARCH_2)) == (0, 4)


@pytest.mark.parametrize("depth", [{}, {"key": "id"}, {"compare": "all"}])
def test_each_stage_is_read_once(project, pipeline, monkeypatch, depth):
    pipeline(check=CHAIN | depth | {"sweep": "off"})
    sent, call = [], Connector._call
    monkeypatch.setattr(
        Connector, "_call", lambda self, work, sql=None: sent.append(sql) or call(self, work, sql)
    )
    assert failures(project) == set()
    read = Counter(re.search(r"FROM \S*?[`\"](\w+)[`\"]\s", f"{sql} ")[1] for sql in sent if sql)
    assert read == {"orders": 1, "raw": 1, "staging": 1, "daily": 1}


def test_the_alert_and_the_pages_show_where_it_broke(project, pipeline, serve):
    with HttpReceiver() as inbox:
        pipeline(staging="id <> 4", alerts=[{"url": inbox.apprise_url, "tables": "orders"}])
        project.run(clock=MARCH_4)
    (body,) = [request.json["message"] for request in inbox.requests]
    assert "Chain: shop → raw → staging → mart. This is between raw and staging." in body
    site, broken = serve(), "shop → raw: ok → staging: failed → mart: ok"
    assert broken in site.words("/check", name="orders/mart")
    assert broken in site.words("/day", check="orders/raw", day=MARCH_2)
    assert "staging: ok" in site.words("/day", check="orders/raw", day=MARCH_1)


def test_a_branch_is_compared_with_the_stage_that_it_names(project, pipeline):
    copy = {"name": "copy", "after": "shop", "table": "loaded", "tolerance": "1 row"}
    pipeline(raw="id <> 4", check=CHAIN | {"stages": [*CHAIN["stages"], copy]})
    assert failures(project) == {("orders/raw", MARCH_2, 10, 9)}
    assert project.cli("status", "orders/copy", "--require", MARCH_2).exit_code == 0
    tolerances = [check.rules.tolerance.rows for check in load_config(project.path).checks]
    assert tolerances == [0, 0, 0, 1]


def test_a_check_keeps_its_history_when_it_becomes_a_hop(project, pipeline):
    pair = {k: v for k, v in CHAIN.items() if k != "stages"} | {"table": "orders"}
    pipeline(raw="id <> 4", check=pair | {"target": {"table": "raw"}})
    project.run(clock=MARCH_4)
    project.cli("accept", "orders", MARCH_2, "--note", "known")
    shop, raw, *later = CHAIN["stages"]
    stages = [shop, raw | {"renamed_from": "orders"}, *later]
    pipeline(raw="id <> 4", check=CHAIN | {"stages": stages})
    verdicts = {r.verdict for r in project.run(MARCH_2, tables="orders/raw", clock=MARCH_4)}
    assert verdicts == {"accepted"}


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("[{name: a}]", ":5: stages needs two or more"),
        ("[{name: a}, {name: a}]", "two stages are named a"),
        ("[{name: a}, {name: b/c}]", "must have no /"),
        ("[{name: a}, {table: b}]", "name is missing"),
        ("[{name: shop}, {name: b, after: shpo}]", "Did you mean shop"),
        ("[{name: a}, {name: b, cuont: n}]", "Did you mean count"),
        ("[{name: a}, {name: b, latest_by: lsn}]", "latest_by needs the columns"),
        ("\n    - name: a\n    - name: b\n      connection: dwh", ":8: there is no connection"),
        ("[{name: a}, {name: b}]\n    target: source", "target does not go with stages"),
        ("[{name: a}, {name: b}]\n  - table: orders", "two checks are named orders"),
        ("[{name: a}, {name: b}]\n    count: n", "count is about one side"),
    ],
)
def test_a_mistake_is_named(project, stages, words):
    project.path.write_text(
        "connections: {source: 'sqlite:///a.db',\n  target: 'sqlite:///b.db'}\n"
        f"checks:\n  - table: orders\n    stages: {stages}\n"
    )
    with pytest.raises(ConfigError, match=words):
        load_config(project.path)


@pytest.mark.parametrize(
    "fault", ["DELETE FROM loaded", "UPDATE loaded SET created_at = created_at + '1s'"]
)
def test_a_later_hop_no_longer_vouches_once_its_stage_is_mended(project, pipeline, fault):
    pipeline().execute("CREATE TABLE whole AS SELECT * FROM loaded", f"{fault} WHERE id = 4")
    warehouse = pipeline(check=CHAIN | {"compare": "all"})
    assert {failure[0] for failure in failures(project)} == {"orders/raw"}
    for table in ("loaded", "raw"):
        warehouse.execute(f"DELETE FROM {table}", f"INSERT INTO {table} SELECT * FROM whole")
    later = at("2024-03-04 03:00")
    assert project.run(MARCH_2, tables="orders/raw", clock=later).exit_code == 0
    gates = [project.cli("status", "orders/mart", "--require", day).exit_code for day in DAYS]
    assert gates == [0, 4, 0]
    pipeline(check=CHAIN | {"compare": "all"})
    assert project.run(MARCH_2, tables="orders", clock=at("2024-03-04 04:00")).exit_code == 0


def test_the_sides_under_defaults_are_the_first_stages(project, pipeline):
    sides = {"source": {"where": "id <> 4"}, "target": {"where": "id <> 7"}}
    pipeline(raw="id <> 4", staging="id <> 7", defaults=sides)
    assert failures(project) == {("orders/raw", MARCH_2, 9, 8)}


def test_copies_in_sqlite_are_read_and_an_error_names_its_stage(project, source, target):
    for side in (source, target):
        side.create("orders", COLUMNS, ROWS)
    target.execute("CREATE TABLE staging AS SELECT * FROM orders")
    stages = [{"name": "shop"}, {"name": "raw"}, {"name": "staging", "table": "staging"}]
    project.configure(source, target, CHAIN | {"table": "orders", "key": "id", "stages": stages})
    assert failures(project) == set()
    target.execute("ALTER TABLE orders DROP COLUMN amount")
    assert {r.detail.partition(":")[0] for r in project.run(MARCH_1, clock=MARCH_4)} == {
        "In the stage raw (target)",
    }
