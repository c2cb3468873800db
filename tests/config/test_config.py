import re
from pathlib import Path

import pytest

import rowcall
from rowcall.config import load_config
from tests.support.orders import MARCH_1, ORDERS, create_orders
from tests.support.project import at, by_day, counts

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.yml"))

SMALLEST = """\
connections:
  source: sqlite:///shop.db
  target: sqlite:///warehouse.db
checks:
  - table: orders
    date_column: created_at
"""


def refusal(project, text):
    project.write(text)
    outcome = project.cli("run")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "Traceback" not in outcome.stderr
    assert list(project.folder.iterdir()) == [project.path]
    return outcome.stderr


@pytest.mark.parametrize(
    ("seventh_line", "named"),
    [
        ("    tolerence: 1%", ["tolerence", "tolerance"]),
        ("    date_column: paid_at", ["date_column"]),
        ("    tolerance: 5", ["5%", "5 rows"]),
        ("    tolerance: 0.01", ["%"]),
        ("    tolerance: -1%", ["tolerance"]),
        ("    tolerance: [1%, lots]", ["lots", "rows"]),
        ("    compare: true", ["all", "list"]),
        ("    source: {compare: all}", ["only one side", "compare"]),
        ("    target: {compare: [a, b]}", ["compare", "as long"]),
        ("    grace: soon", ["grace"]),
        ("    lookback: -1", ["lookback"]),
        ("    stored_in: Mars/Olympus", ["Mars/Olympus"]),
        ("    source: sorce", ["sorce", "source"]),
        ("    target: {tabel: orders}", ["tabel", "table"]),
        ("    where: ${ROWCALL_UNSET}", ["ROWCALL_UNSET"]),
        ("  - {table: orders}", ["orders", "name"]),
        ("  - {date_column: paid_at}", ["table"]),
        ("timezone: America/New_Yrok", ["America/New_York"]),
        ("timezon: UTC", ["timezone"]),
        ("day_start: 25:00", ["day_start"]),
        ("defaults: {tolerance: 5}", ["5 rows"]),
        ("defaults: {lookbak: 5}", ["lookback"]),
        ("audit: warehouse", ["warehouse"]),
        ("timezone: UTC: UTC", []),
        ("\ttimezone: UTC", []),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_remedy(project, seventh_line, named):
    message = refusal(project, f"{SMALLEST}{seventh_line}\n")
    assert "rowcall.yml:7:" in message
    assert [word for word in named if word not in message] == []


@pytest.mark.parametrize(
    ("connection", "named"),
    [
        ("not a url", "url"),
        ("{url: 'sqlite:///shop.db', timeout: never}", "timeout"),
        ("{url: 'sqlite:///shop.db', max_queries: 0}", "max_queries"),
        ("{url: 'sqlite:///shop.db', pasword: x}", "password"),
        ("{schema: raw}", "url"),
    ],
)
def test_a_mistake_in_a_connection_is_refused_with_its_line(project, connection, named):
    message = refusal(project, SMALLEST.replace("sqlite:///shop.db", connection))
    assert "rowcall.yml:2:" in message
    assert named in message.lower()


@pytest.mark.parametrize("text", ["", "- orders", "orders", "checks: []", "connections: 3"])
def test_a_file_that_is_no_configuration_is_refused(project, text):
    assert "rowcall.yml" in refusal(project, text)


@pytest.mark.parametrize(
    "connection",
    [
        "postgresql//recon:hunter2@db.invalid/shop",
        "postgresql://recon:hunter2@db.invalid:port/shop",
        "{url: 'postgresql://recon:hunter2@db.invalid/shop', timeout: never}",
        "{url: 'postgresql://recon@db.invalid/shop', pasword: hunter2}",
        "{url: 'postgresql://recon@db.invalid/shop', password: [hunter2]}",
        "{url: 'postgresql://recon@db.invalid/shop', password: hunter2, password: hunter2}",
        "{url: 'postgresql://recon:hunter2@db.invalid/shop'",
        "['postgresql://recon:hunter2@db.invalid/shop']",
    ],
)
def test_a_refusal_shows_no_password(project, connection):
    project.write(SMALLEST.replace("sqlite:///shop.db", connection))
    with pytest.raises(rowcall.RowcallError) as refused:
        load_config(project.path)
    assert "hunter2" not in str(refused.value)


def test_a_real_process_refuses_a_mistake_without_a_traceback(project):
    project.write(f"{SMALLEST}    tolerence: 1%\n")
    outcome = project.subprocess("run")
    assert outcome.exit_code == 2
    assert "rowcall.yml:7:" in outcome.stderr
    assert "Traceback" not in outcome.output


def test_a_missing_file_is_named(project):
    outcome = project.cli("run", "-c", "elsewhere.yml")
    assert outcome.exit_code == 2
    assert "elsewhere.yml" in outcome.stderr


def test_there_are_examples():
    assert EXAMPLES


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_every_example_loads(path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", path.read_text()):
        monkeypatch.setenv(name, example_value(name))
    load_config(path)


def example_value(variable):
    if "SLACK" in variable or "ALERT" in variable:
        return "json://alerts.invalid/"
    if "HEARTBEAT" in variable:
        return "https://heartbeat.invalid/"
    return "postgresql://recon@db.invalid/shop" if variable.endswith("URL") else "example"


@pytest.fixture
def short_by_one(source, target):
    create_orders(source, {MARCH_1: 10})
    create_orders(target, {MARCH_1: 9})


@pytest.mark.usefixtures("short_by_one")
class TestAValidFile:
    def test_variables_expand_and_fall_back(self, project, source, target, monkeypatch):
        monkeypatch.setenv("FOLDER", str(project.folder))
        monkeypatch.setenv("COLUMN", "created_at")
        check = {"table": "${ROWCALL_UNSET:-orders}", "date_column": "${COLUMN:-other}"}
        project.configure(f"sqlite:///${{FOLDER}}/{source.path.name}", target, check)
        assert counts(project.run(MARCH_1).results) == {MARCH_1: (10, 9)}

    def test_a_variable_is_not_read_as_yaml_or_expanded_again(
        self, project, source, target, monkeypatch
    ):
        monkeypatch.setenv("FILTER", "'a: #b ${ROWCALL_UNSET}' <> '\"'")
        project.configure(source, target, ORDERS | {"where": "${FILTER}"})
        assert counts(project.run(MARCH_1).results) == {MARCH_1: (10, 9)}

    def test_a_variable_can_give_a_number(self, project, source, target, monkeypatch):
        monkeypatch.setenv("DAYS", "3")
        project.configure(source, target, ORDERS | {"lookback": "${DAYS}"})
        report = project.run(clock=at("2024-03-02 02:00"))
        assert list(counts(report)) == ["2024-02-28", "2024-02-29", MARCH_1, "history"]

    def test_checks_inherit_defaults_and_may_override_them(self, project, source, target):
        project.configure(
            source,
            target,
            {"table": "orders"},
            {"table": "orders", "name": "exact", "tolerance": 0},
            defaults={"date_column": "created_at", "tolerance": "10%"},
        )
        verdicts = {result.table: result.verdict for result in project.run(MARCH_1).results}
        assert verdicts == {"orders": "ok", "exact": "failed"}

    def test_a_side_overrides_the_check(self, project, source, target):
        target.create("fct_orders", {"placed_on": "date"}, [MARCH_1] * 10)
        side = {"table": "fct_orders", "date_column": "placed_on"}
        project.configure(source, target, ORDERS | {"target": side})
        results = project.run(MARCH_1).results
        assert by_day(results, "table", "source", "target") == {MARCH_1: ("orders", 10, 10)}

    def test_a_side_keeps_its_default_connection_when_it_sets_other_keys(
        self, project, source, target
    ):
        project.write(f"""
            connections:
              shop: {source.url}
              dwh: {{url: "{target.url}", timeout: 10m}}
            defaults: {{source: shop, target: dwh}}
            checks:
              - table: orders
                date_column: created_at
                target: {{where: 1 = 1}}
        """)
        assert counts(project.run(MARCH_1).results) == {MARCH_1: (10, 9)}

    def test_the_first_listed_date_column_on_both_sides_is_used(self, project, source, target):
        source.execute("ALTER TABLE orders ADD COLUMN paid_at TIMESTAMP")
        project.configure(source, target, ORDERS | {"date_column": ["paid_at", "created_at"]})
        assert counts(project.run(MARCH_1).results) == {MARCH_1: (10, 9)}

    @pytest.mark.parametrize("named_by", ["option", "environment"])
    def test_relative_paths_start_at_its_folder(
        self, project, source, target, monkeypatch, named_by
    ):
        project.configure(f"sqlite:///{source.path.name}", f"sqlite:///{target.path.name}", ORDERS)
        elsewhere = project.folder / "elsewhere"
        elsewhere.mkdir()
        monkeypatch.chdir(elsewhere)
        option = ["-c", "../rowcall.yml"] if named_by == "option" else []
        if not option:
            monkeypatch.setenv("ROWCALL_CONFIG", "../rowcall.yml")
        assert project.cli("run", "--date", MARCH_1, *option).exit_code == 1
        assert (project.folder / "rowcall.db").exists()
        assert list(elsewhere.iterdir()) == []


@pytest.mark.parametrize(
    ("keys", "rows"),
    [("compare: ALL", 1_000_000), ("compare: off", 5_000_000), ("compare: a, sweep_rows: 7", 7)],
)
def test_compare_lowers_the_default_of_sweep_rows(project, keys, rows):
    project.write(f"{SMALLEST}defaults: {{{keys}}}\n")
    assert load_config(project.path).checks[0].rules.sweep_rows == rows
