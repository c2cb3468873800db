"""Every command and page that says ok says how closely the sides were really compared."""

import csv

import pytest

import rowcall
from tests.support.copies import COMPARED, DATED, DAYS, LATER, NIGHT, PERIOD, create_copies, lines
from tests.support.databases import AUDIT_ENGINES
from tests.support.web import serve_fixture  # noqa: F401


def depths(project, *command):
    checks = project.cli(*command, "--format", "json").json["checks"]
    return {check["table"]: check["depth"] for check in checks}


@pytest.mark.parametrize(
    ("asked", "id_type", "depth"),
    [
        ({}, "INTEGER PRIMARY KEY", "counts"),
        ({"key": "auto"}, "int", "counts"),
        ({"key": "auto"}, "INTEGER PRIMARY KEY", "keys"),
        ({"compare": "all"}, "int", "values"),
    ],
)
def test_every_surface_has_the_depth_that_was_measured(
    project, source, target, serve, asked, id_type, depth
):
    create_copies(source, target, id_type=id_type)
    project.configure(source, target, DATED | asked)
    assert {result.depth for result in project.run(clock=NIGHT)} == {rowcall.Depth(depth)}
    site = serve(LATER)
    assert f"Depth: {depth}." in site.words("/")
    assert f"orders {depth} compared" in site.words("/")
    assert f"Depth {depth} Right first time" in site.words("/check", name="orders")
    assert f"Difference 0 Depth {depth}" in site.words("/day", check="orders", day=DAYS[0])
    assert f"orders {depth} 5 " in site.words("/report")
    for path in ("/api/status", "/api/report"):
        assert site.get(path).json()["checks"][0]["depth"] == depth

    gate = lines(project.cli("status", "--require", DAYS[0]))
    assert f"{DAYS[0]} through {DAYS[-1]} {depth}" in gate[1]
    assert gate[-1] == f"{DAYS[0]}: every check is ok; verified at depth: {depth}"
    heading, row = csv.reader(project.cli("status", "--format", "csv").stdout.splitlines())
    assert row[heading.index("depth")] == depth
    assert lines(project.cli("history", *PERIOD))[2].endswith(f"✓ ok {depth}")
    assert lines(project.cli("report", *PERIOD))[2].startswith(f"orders {depth} 5 0 5")
    run = lines(project.cli("run", "--date", DAYS[0]))
    assert run[1] == f"✓ ok orders {DAYS[0]} {depth} 10 10 0"
    assert run[-1].endswith(f"1 ok; verified at depth: {depth}")


@pytest.mark.parametrize("engine", AUDIT_ENGINES)
def test_many_checks_keep_their_own_depths(project, source, target, new_database, engine):
    create_copies(source, target)
    checks = [
        DATED | {"name": "a"},
        DATED | {"name": "b", "key": "id"},
        COMPARED | {"name": "c"},
        {"name": "d", "table": "orders", "compare": "all"},
    ]
    project.configure(source, target, *checks, audit=new_database(engine))
    summary = lines(project.cli("run", *PERIOD))[-1]
    assert summary.endswith("counts in 1 check, keys in 1 check, values in 2 checks")
    expected = {"a": "counts", "b": "keys", "c": "values", "d": "values"}
    assert depths(project, "status") == expected
    strips = lines(project.cli("history", *PERIOD))[1:5]
    assert dict(line.split()[:2] for line in strips) == expected


def test_days_together_have_the_depth_of_the_weakest(project, source, target):
    create_copies(source, target, id_type="int")
    project.configure(source, target, DATED | {"key": "auto"})
    project.run(start=DAYS[0], end=DAYS[1])
    source.execute("DROP TABLE orders")
    create_copies(source)
    project.run(start=DAYS[2], end=DAYS[-1])
    assert depths(project, "status") == depths(project, "report", *PERIOD) == {"orders": "counts"}
    assert depths(project, "report", "--from", DAYS[2], "--to", DAYS[-1]) == {"orders": "keys"}
    project.run(start=DAYS[0], end=DAYS[1])
    assert depths(project, "status") == {"orders": "keys"}


def test_a_changed_check_has_no_depth_until_it_is_counted(project, source, target, serve):
    create_copies(source, target)
    project.configure(source, target, DATED)
    project.run(clock=NIGHT)
    project.configure(source, target, COMPARED)
    assert depths(project, "status") == depths(project, "report", *PERIOD) == {"orders": None}
    assert "depth" not in project.cli("status", "--require", DAYS[0]).output
    assert "counts compared" not in serve(LATER).get("/").text
    project.run(clock=LATER)
    assert depths(project, "status") == {"orders": "values"}


def test_an_accepted_table_that_one_side_lacks_has_no_depth(project, source, target):
    create_copies(source)
    project.configure(source, target, {"table": "orders", "compare": "all"})
    project.run()
    project.cli("accept", "orders", "--note", "not copied yet")
    [status] = project.cli("status", "--format", "json").json["checks"]
    assert (status["verdict"], status["depth"]) == ("accepted", None)
