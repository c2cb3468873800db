"""A project's results belong to the databases that they were counted in."""

import shutil

import pytest

from rowcall import UsageError
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.scheduler import Service
from tests.support.databases import FileDatabase
from tests.support.project import Project, at
from tests.support.shop import COLUMNS, MARCH, OLD, ORDERS, RECENT, orders_of


@pytest.fixture
def failed_day(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()


@pytest.fixture
def copy(new_file_database):
    """Another warehouse, which has every order."""
    database = new_file_database("sqlite")
    database.create("orders", COLUMNS, orders_of(MARCH))
    return database


def stored(shop):
    tables = ("recon_audit", "recon_current", "recon_check", "recon_incident", "recon_place")
    return [shop.audit.rows(f"SELECT * FROM {table}") for table in tables]


@pytest.mark.parametrize("check", [ORDERS, {"tables": "*", "date_column": "created_at"}], ids=str)
def test_a_run_against_a_dev_schema_heals_nothing(shop, new_database, monkeypatch, check):
    warehouse = new_database("postgresql")
    warehouse.execute("CREATE SCHEMA dev")
    warehouse.create("public.orders", COLUMNS, orders_of([OLD], 5))
    warehouse.create("dev.orders", COLUMNS, orders_of([OLD]))
    shop.target = {"url": warehouse.url, "schema": "${SCHEMA:-public}"}
    shop.configure(check)
    assert shop.run(OLD).exit_code == 1
    before = stored(shop)

    monkeypatch.setenv("SCHEMA", "dev")
    shop.configure(check | {"tolerance": "1 row"})
    outcome = shop.project.cli("run", "--date", OLD)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    for words in ("schema dev", "schema public", "project of its own", "rowcall run --moved"):
        assert words in outcome.stderr
    assert (stored(shop), shop.alerts()) == (before, ["1 failed"])
    shop.configure(check)
    assert shop.gate(OLD) == 4
    monkeypatch.delenv("SCHEMA")
    assert shop.gate(OLD) == 1


def test_doctor_a_dry_run_and_python_say_so_too(shop, failed_day, copy):
    shop.target = copy
    shop.configure(ORDERS)
    doctor = shop.project.cli("doctor")
    assert (doctor.exit_code, "--moved" in doctor.stdout) == (3, True)
    assert "would be refused" in shop.project.cli("run", "--dry-run").stderr
    with pytest.raises(UsageError, match="--moved"):
        shop.run()


def test_a_project_of_its_own_may_count_elsewhere(shop, failed_day, copy):
    shop.target = copy
    shop.configure(ORDERS, project="dev")
    assert shop.run(OLD).exit_code == 0
    assert shop.verdicts() == {"ok": 30, "failed": 1}


def test_moved_keeps_results_and_acceptances_and_is_a_decision(shop, failed_day):
    shop.accept(OLD)
    former = shop.target.path
    shop.target = FileDatabase("sqlite", shutil.copy(former, former.with_name("replica.db")))
    shop.configure(ORDERS)
    assert shop.project.cli("run", "--moved", "--date", OLD).exit_code == 0
    assert (shop.run(RECENT).exit_code, shop.verdicts()) == (0, {"ok": 29, "accepted": 1})
    [(connection, note)] = shop.audit.rows(
        "SELECT connection, note FROM recon_decision WHERE kind = 'moved'"
    )
    assert (connection, former.name in note, "replica.db" in note) == ("target", True, True)


def test_the_checks_of_other_connections_are_still_counted(shop, copy, new_file_database):
    other = ORDERS | {"name": "other", "target": "lake"}
    connections = {"source": shop.source, "target": shop.target, "lake": copy}
    shop.configure(ORDERS, other, connections=connections)
    shop.run(OLD)
    shop.configure(ORDERS, other, connections=connections | {"lake": new_file_database("sqlite")})
    outcome = shop.project.cli("run", "--date", RECENT, "--format", "json")
    assert (outcome.exit_code, [r["table"] for r in outcome.json["results"]]) == (2, ["orders"])
    assert shop.run(RECENT, tables="orders").exit_code == 0


def test_a_place_at_which_nothing_was_counted_may_be_corrected(shop):
    right, shop.target = shop.target, "sqlite:///typo.db"
    shop.configure(ORDERS)
    assert shop.run(OLD).exit_code == 3
    shop.target = right
    shop.configure(ORDERS)
    assert shop.run(OLD).exit_code == 0


def test_another_login_is_the_same_place(shop, new_database):
    warehouse = shop.target = new_database("postgresql")
    warehouse.create("orders", COLUMNS, orders_of([OLD]))
    shop.configure(ORDERS)
    shop.run(OLD)
    shop.target = {"url": warehouse.add_reader("hunter2", ["orders"]), "password": "hunter2"}
    shop.configure(ORDERS)
    assert (shop.gate(OLD), shop.run(OLD).exit_code) == (0, 0)
    assert "hunter2" not in str(stored(shop))


def test_a_folder_may_be_moved_with_its_database_files(shop, tmp_path_factory):
    names = (f"sqlite:///{side.path.name}" for side in (shop.source, shop.target))
    shop.project.configure(*names, ORDERS)
    shop.run(OLD)
    moved = Project(shutil.copytree(shop.project.folder, tmp_path_factory.mktemp("new") / "recon"))
    assert [(r.attempt, r.verdict) for r in moved.run(OLD)] == [(2, "ok")]


@pytest.mark.parametrize(("is_the_same", "gate"), [(True, 0), (False, 4)])
def test_another_name_is_another_definition_unless_it_is_the_same_place(
    shop, failed_day, copy, is_the_same, gate
):
    shop.accept(OLD)
    connections = {"source": shop.source, "dwh": shop.target if is_the_same else copy}
    shop.configure(ORDERS | {"target": "dwh"}, connections=connections)
    shop.run(RECENT)
    assert shop.gate(OLD) == gate


def test_the_service_alerts_once_and_counts_as_soon_as_the_move_is_confirmed(shop, copy):
    shop.run(OLD)
    shop.target = copy
    shop.configure(ORDERS)
    config = load_config(shop.project.path)
    with Audit(config) as audit:
        service = Service(config, audit, at("2024-03-31 02:30"))
        assert service.count_what_is_due().exit_code == 2
        assert service.count_what_is_due() is None
        assert "--moved" in shop.inbox.requests[0].json["message"]
        shop.project.run(OLD, moved=True, clock=at("2024-03-31 02:30"))
        assert service.count_what_is_due().exit_code == 0
    assert shop.alerts() == ["1 error", "1 recovered"]


def test_gating_and_logging_need_only_the_variables_of_the_audit_and_the_checks(shop, monkeypatch):
    shop.project.write("""
        x-shared: &shared {password: "${PASSWORD}", timeout: "${TIMEOUT}"}
        audit: ${AUDIT}
        connections:
          source: ${SOURCE}
          target: {<<: *shared, url: "${TARGET}", schema: "${SCHEMA}"}
        checks: [{table: orders, date_column: created_at, where: "amount > ${LEAST}"}]
        alerts: [{url: "${ALERTS}"}]
        heartbeat: ${HEARTBEAT}
    """)
    needed = {"AUDIT": shop.audit.url, "LEAST": "0"}
    others = {"SOURCE": shop.source.url, "TARGET": shop.target.url, "SCHEMA": "main"}
    others |= {"PASSWORD": "", "TIMEOUT": "1m", "ALERTS": shop.inbox.apprise_url, "HEARTBEAT": ""}
    for name, value in (needed | others).items():
        monkeypatch.setenv(name, value)
    shop.run(OLD)
    for name in others:
        monkeypatch.delenv(name)
    assert shop.gate(OLD) == 0
    logged = shop.project.cli("log", "orders", "--date", OLD, "--in", 2, "--out", 2)
    assert (logged.exit_code, logged.stderr) == (0, "")
    assert "PASSWORD is not set" in shop.project.cli("run").stderr
    monkeypatch.setenv("LEAST", "5")
    assert shop.gate(OLD) == 4
    for name in needed:
        with monkeypatch.context() as without:
            without.delenv(name)
            assert f"the variable {name} is not set" in shop.project.cli("status").stderr
