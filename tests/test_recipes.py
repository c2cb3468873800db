"""Each recipe of the manual is followed, with its own file and commands, on data made here."""

from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from junitparser import JUnitXml

from tests.repair.clients import apply
from tests.support.databases import FileDatabase, utc
from tests.support.receivers import HttpReceiver
from tests.support.transcripts import DOCS, Reader, fenced, sections

PAGE = DOCS / "recipes.md"
FIRST_DAY = datetime(2026, 3, 25)
NOW = "2026-05-04 09:15"
ORDERS = {
    "id": "BIGINT PRIMARY KEY",
    "created_at": "timestamp",
    "updated_at": "timestamp",
    "status": "text",
    "amount": "decimal",
}
COPY = ORDERS | {"id": "int"}
TESTED = []


def recipe(heading):
    """Gives a test the `reader` of this recipe."""
    TESTED.append(heading)
    return pytest.mark.parametrize("reader", [heading], indirect=True, ids=[""])


def test_every_recipe_has_a_test():
    assert list(sections(PAGE)) == TESTED


@pytest.fixture
def shop(tmp_path):
    # The page shows this name where a connection has moved.
    return FileDatabase("sqlite", tmp_path / "shop.db")


@pytest.fixture
def warehouse(tmp_path):
    return FileDatabase("duckdb", tmp_path / "warehouse.duckdb")


@pytest.fixture
def reader(request, project, monkeypatch, shop, warehouse):
    reader = Reader(PAGE, request.param, monkeypatch, utc(NOW))
    starting_file = fenced("yaml", PAGE.read_text())[0]
    own_lines = "".join(fenced("yaml", reader.text))
    project.write(own_lines if "checks:" in own_lines else starting_file + own_lines)
    monkeypatch.setenv("SHOP_URL", shop.url)
    monkeypatch.setenv("WAREHOUSE_URL", warehouse.url)
    monkeypatch.delenv("ROWCALL_PROJECT", raising=False)
    yield reader
    assert reader.blocks_left == [], "The test has not run all of the recipe's commands."


def orders(until=NOW):
    """One at half past each hour, so 24 a day. The id is the number of its hour."""
    hours = round((datetime.fromisoformat(until) - FIRST_DAY) / timedelta(hours=1))
    times = [str(FIRST_DAY + timedelta(hours=hour, minutes=30)) for hour in range(hours)]
    return [(n, time, time, ("paid", "new")[n % 2], 10.25 + n % 7) for n, time in enumerate(times)]


def id_at(hour):
    return (datetime.fromisoformat(hour) - FIRST_DAY) // timedelta(hours=1)


def fill(shop, warehouse):
    shop.create("orders", ORDERS, orders())
    warehouse.create("orders", COPY, orders())


def not_ok(project):
    """The days that do not stand ok, as {day: (verdict, cause, delta)}."""
    results = project.history(start=FIRST_DAY.date(), end=date(2026, 5, 4))
    assert results
    return {
        str(result.business_date): (result.verdict, result.cause, result.delta)
        for result in results
        if result.verdict != "ok" and result.scope != "history"
    }


def trial(reader, project, command="rowcall run"):
    """Gives the exit code of a strict first run, which leaves no trace in the recipe's results."""
    text, now = project.path.read_text(), reader.now
    project.write(text + "audit: sqlite:///trial.db\n")
    answer = reader.type(command + " --strict")
    project.write(text)
    reader.now = now
    Path("trial.db").unlink()
    return answer.exit_code


def add_to_check(project, line):
    project.write(project.path.read_text() + f"    {line}\n")


def add_alerts(project, receiver):
    project.write(project.path.read_text() + f"alerts:\n  - url: {receiver.apprise_url}\n")


@recipe("A nightly batch load")
def test_a_load_that_stops_short_waits_for_its_grace_and_then_fails(
    reader, project, shop, warehouse
):
    # New York's day ends at 04:00 UTC.
    loaded = orders(until="2026-05-04 04:00")
    shop.create("orders", ORDERS, orders())
    warehouse.create("orders", COPY, loaded[:-6])
    reader.now = utc("2026-05-04 06:00")
    assert reader.type("rowcall run orders --date yesterday").exit_code == 4

    reader.now = utc("2026-05-04 09:00")
    assert reader.next_block() == [1]
    assert not_ok(project) == {"2026-05-03": ("failed", "partial_load", -6)}

    warehouse.insert("orders", loaded[-6:])
    shop.execute(
        "UPDATE orders SET status = 'refunded', updated_at = '2026-05-04 08:00:00'"
        f" WHERE id = {id_at('2026-05-03 12:00')}"
    )
    assert reader.type("rowcall run orders --date yesterday").exit_code == 0
    assert reader.type("rowcall run --strict").exit_code == 0
    assert "healed" in reader.type("rowcall incidents --all").output


@recipe("Change data capture")
def test_a_change_log_that_skips_an_update_or_stops_fails(reader, project, shop, warehouse):
    rows, deleted, updated = orders(), id_at("2026-04-30 10:00"), id_at("2026-05-01 11:00")
    shop.create("orders", ORDERS, rows)
    shop.execute(
        f"DELETE FROM orders WHERE id = {deleted}",
        "UPDATE orders SET status = 'paid', updated_at = '2026-05-01 17:20:00'"
        f" WHERE id = {updated}",
    )
    log = [(*row, "c", 10 * row[0]) for row in rows]
    log.append((deleted, None, None, None, None, "d", 10 * deleted + 5))
    log.append((*shop.rows(f"SELECT * FROM orders WHERE id = {updated}")[0], "u", 10 * updated + 5))
    warehouse.create("orders_changes", COPY | {"op": "text", "lsn": "int"}, log)
    assert trial(reader, project) == 0

    warehouse.execute(
        "DELETE FROM orders_changes WHERE op = 'u' OR created_at > '2026-05-04 06:00'"
    )
    assert reader.next_block() == [1]
    assert not_ok(project) == {
        "2026-05-01": ("failed", "values_differ", 0),
        # The orders of 06:30 and 07:30. That of 08:30 is within `max_lag`.
        "2026-05-04": ("failed", "late", -2),
    }


@recipe("An SCD2 dimension")
def test_a_version_that_was_left_open_fails(reader, project, shop, warehouse):
    columns = {"id": "int", "created_at": "timestamp", "updated_at": "timestamp", "city": "text"}
    versioning = {"customer_sk": "int", "valid_from": "timestamp", "valid_to": "timestamp"}
    mover, moved_at = id_at("2026-04-10 08:00"), "2026-05-02 12:00:00"
    customers = [(n, time, time, "Lyon") for n, time, *_ in orders()]
    versions = [(*row, row[0], row[1], moved_at if row[0] == mover else None) for row in customers]
    customers[mover] = (mover, customers[mover][1], moved_at, "Porto")
    versions.append((*customers[mover], len(versions), moved_at, None))
    shop.create("customers", columns, customers)
    warehouse.create("dim_customers", columns | versioning, versions)
    assert trial(reader, project) == 0

    warehouse.execute("UPDATE dim_customers SET valid_to = NULL")
    assert reader.next_block() == [1]
    assert not_ok(project) == {"2026-04-10": ("failed", "duplicate_load", 1)}

    add_to_check(project, "  latest_by: valid_from")
    assert trial(reader, project) == 0


@recipe("An aggregate mart")
def test_a_mart_that_was_built_too_early_fails_alone(reader, project, shop, warehouse):
    def build_mart(until):
        warehouse.execute(
            "CREATE OR REPLACE TABLE daily_sales AS SELECT created_at::DATE AS day, status,"
            " count(*) AS n_orders, sum(amount) AS revenue"
            f" FROM raw_orders WHERE created_at < '{until}' GROUP BY ALL"
        )

    shop.create("orders", ORDERS, orders())
    warehouse.create("raw_orders", COPY, orders())
    build_mart("2026-05-04")
    assert trial(reader, project) == 0

    build_mart("2026-05-03 21:00")
    assert reader.next_block() == [1]
    found = {result.table: (result.verdict, result.delta) for result in project.history()}
    assert found == {"orders/raw": ("ok", 0), "orders/mart": ("failed", -3)}

    build_mart("2026-05-04")
    warehouse.execute("UPDATE daily_sales SET revenue = revenue + 1 WHERE day = '2026-05-03'")
    assert trial(reader, project, "rowcall run --date yesterday") == 1

    build_mart("2026-05-04")
    add_to_check(project, "by: status")
    assert trial(reader, project, "rowcall run --date yesterday") == 0
    warehouse.execute("UPDATE daily_sales SET status = 'paid'")
    assert trial(reader, project, "rowcall run --date yesterday") == 1


@recipe("Shards")
def test_a_shard_that_was_not_loaded_is_named(reader, project, new_file_database, warehouse):
    shards = {region: new_file_database("sqlite") for region in ("eu", "us")}
    warehouse.create("orders", COPY | {"region": "text"})
    for region, shard in shards.items():
        rows = [(*row, region) for row in orders()]
        shard.create("orders", ORDERS | {"region": "text"}, rows)
        warehouse.insert("orders", rows)
    reader.export(EU_URL=shards["eu"].url, US_URL=shards["us"].url)
    assert trial(reader, project) == 0

    warehouse.execute("DELETE FROM orders WHERE region = 'us' AND created_at >= '2026-05-03'")
    assert reader.next_block() == [1]
    found = {r.segment["region"]: (r.verdict, r.delta) for r in project.history()}
    assert found == {"eu": ("ok", 0), "us": ("failed", -24)}

    shards["us"].path.unlink()
    assert reader.type("rowcall run --date 2026-05-02").exit_code == 3


@recipe("A source that purges")
def test_a_purge_passes_and_a_loss_since_fails(reader, project, shop, warehouse):
    rows, lost = orders(), id_at("2026-04-02 10:00")
    shop.create("events", ORDERS, rows[id_at("2026-04-04 09:00") :])
    warehouse.create("events", COPY, rows)
    assert reader.type("rowcall run").exit_code == 0

    warehouse.execute(f"DELETE FROM events WHERE id BETWEEN {lost} AND {lost + 4}")
    assert reader.next_block() == [1]
    assert not_ok(project) == {"2026-04-02": ("failed", "target_shrank", 19)}

    warehouse.insert("events", rows[lost : lost + 5])
    shop.insert("events", rows[30:31])
    assert reader.type("rowcall run --strict").exit_code == 0


@recipe("A cut-over")
def test_a_copy_is_signed_off_once_its_rows_and_its_key_are_right(reader, project, shop, warehouse):
    fill(shop, warehouse)
    warehouse.execute("UPDATE orders SET status = 'pa' WHERE id = 10")
    reader.export(OLD_URL=shop.url, NEW_URL=warehouse.url)
    assert reader.next_block() == [1]

    warehouse.execute("DROP TABLE orders")
    warehouse.create("orders", ORDERS, orders())
    assert reader.next_block() == [0]
    assert "Source and target are equal" in (project.folder / "sign-off.html").read_text()


@recipe("Dev and production")
def test_a_green_dev_leaves_the_failure_of_production(
    reader, project, shop, warehouse, new_file_database, tmp_path
):
    dev_shop = FileDatabase("sqlite", tmp_path / "dev_shop.db")
    dev_warehouse = FileDatabase("duckdb", tmp_path / "dev_warehouse.duckdb")
    fill(shop, warehouse)
    fill(dev_shop, dev_warehouse)
    warehouse.execute(f"DELETE FROM orders WHERE id = {id_at('2026-05-03 12:00')}")
    reader.export(
        AUDIT_URL=new_file_database("sqlite").url,
        DEV_SHOP_URL=dev_shop.url,
        DEV_WAREHOUSE_URL=dev_warehouse.url,
    )
    assert reader.type("rowcall run").exit_code == 1

    assert reader.next_block() == [2]
    assert reader.next_block() == [0, 4]
    assert not_ok(project) == {"2026-05-03": ("failed", "partial_load", -1)}


@recipe("A failover")
def test_a_replica_that_was_behind_fails_by_the_next_night(
    reader, project, shop, warehouse, tmp_path
):
    rows, replica = orders(until="2026-05-04"), FileDatabase("sqlite", tmp_path / "replica.db")
    shop.create("orders", ORDERS, rows)
    warehouse.create("orders", COPY, rows)
    replica.create("orders", ORDERS, rows[:-2])
    reader.export(REPLICA_URL=replica.url)
    assert reader.type("rowcall run --from 35d --strict").exit_code == 0

    assert reader.type("SHOP_URL=$REPLICA_URL rowcall run").exit_code == 2
    assert reader.next_block() == [0, 0]
    assert not_ok(project) == {"2026-05-03": ("pending", "extra_rows", 2)}
    assert reader.type("rowcall status --require 35d").exit_code == 0

    reader.now = utc("2026-05-05 02:00")
    assert reader.type("rowcall run --date 2026-05-03").exit_code == 1
    replica.insert("orders", rows[-2:])
    assert reader.type("rowcall run --date 2026-05-03").exit_code == 0


@recipe("A planned reload")
def test_only_what_a_reload_has_lost_is_announced(reader, project, shop, warehouse):
    rows, lost = orders(), id_at("2026-04-14 10:00")
    fill(shop, warehouse)
    with HttpReceiver() as receiver:
        add_alerts(project, receiver)
        assert reader.type("rowcall run --strict").exit_code == 0
        assert reader.next_block() == [0]

        warehouse.execute("DELETE FROM orders WHERE created_at >= '2026-04-14'")
        assert reader.type("rowcall run").exit_code == 1
        assert reader.type("rowcall status --require yesterday").exit_code == 1

        warehouse.insert("orders", rows[id_at("2026-04-14") : lost] + rows[lost + 4 :])
        assert reader.next_block() == [1, 0]
        assert not_ok(project) == {"2026-04-14": ("failed", "partial_load", -4)}
        assert receiver.requests == []

        assert reader.type("rowcall run").exit_code == 1
        (alert,) = receiver.requests
    assert "2026-04-14" in alert.json["message"]
    assert "2026-05" not in alert.json["message"]


@recipe("Month-end")
def test_a_cent_fails_and_its_acceptance_is_in_the_evidence(reader, project, shop, warehouse):
    columns = {"id": "int", "paid_at": "timestamp", "amount": "decimal"}
    payments = [(n, time, amount) for n, time, *_, amount in orders()]
    for database in (shop, warehouse):
        database.create("payments", columns, payments)
    assert trial(reader, project, "rowcall run --from 2026-04-01 --to 2026-04-30") == 0

    wrong = id_at("2026-04-17 12:00")
    warehouse.execute(f"UPDATE payments SET amount = amount + 0.01 WHERE id = {wrong}")
    assert reader.next_block() == [1]
    assert not_ok(project) == {"2026-04-17": ("failed", "sum_differs", 0)}

    assert reader.next_block() == [0, 0, 0]
    total = sum(amount for _, time, amount in payments if time.startswith("2026-04"))
    evidence = Path("april.html").read_text()
    for fact in (f">{total:,g}<", f">{total + 0.01:,.2f}<", "rounded by the loader"):
        assert fact in evidence


@recipe("An incident")
def test_an_alert_leads_to_a_repair_that_heals_the_day(reader, project, shop, warehouse):
    fill(shop, warehouse)
    first = id_at("2026-05-02 10:00")
    warehouse.execute(
        f"DELETE FROM orders WHERE id IN ({first}, {first + 1})",
        f"INSERT INTO orders SELECT * FROM orders WHERE id = {first + 2}",
        f"UPDATE orders SET status = 'open' WHERE id = {first + 3}",
    )
    with HttpReceiver() as receiver:
        add_alerts(project, receiver)
        assert reader.type("rowcall run").exit_code == 1
        assert receiver.requests[0].json["message"].endswith("rowcall repair orders 2026-05-02")

        assert reader.next_block() == [0, 0]
        apply(warehouse, Path("repair.sql").read_text())
        assert reader.next_block() == [0]
    assert "recovered" in receiver.requests[-1].json["title"]
    everything = "SELECT * FROM orders ORDER BY id"
    assert [(row[0], row[3]) for row in warehouse.rows(everything)] == [
        (row[0], row[3]) for row in orders()
    ]


@recipe("A CI job")
def test_a_lost_row_fails_the_job_and_is_in_both_reports(reader, shop, warehouse):
    fill(shop, warehouse)
    warehouse.execute(f"DELETE FROM orders WHERE id = {id_at('2026-05-03 10:00')}")
    assert reader.next_block() == [1, 1]
    [suite] = JUnitXml.fromfile("rowcall.xml")
    assert [(case.name, case.is_passed) for case in suite] == [("orders 2026-05-03", False)]
    assert "the gate for 2026-05-03 is closed" in Path("summary.md").read_text()
