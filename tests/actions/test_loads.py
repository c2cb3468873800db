import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy
import pytest

import rowcall
from tests.support.databases import AUDIT_ENGINES
from tests.support.servers import free_port

DAY = "2026-05-03"
ORDERS = {"table": "orders", "date_column": "day"}
TWO_DROPPED = ("--in", 12, "--out", 10, "--dropped", "duplicate=1", "--dropped", "bad quantity=1")


@pytest.fixture
def configure(project, source, target):
    def with_rows(source_rows=12, target_rows=10, audit=None, **keys):
        source.create("orders", {"day": "date"}, [DAY] * source_rows)
        target.create("orders", {"day": "date"}, [DAY] * target_rows)
        project.configure(source, target, ORDERS | keys, audit=audit)

    return with_rows


def log(project, *arguments):
    return project.cli("log", "orders", "--date", DAY, *arguments)


def loads(project, *fields):
    found = project.cli("loads", "--from", DAY, "--to", DAY, "--format", "json").json["loads"]
    return [tuple(load[field] for field in fields) for load in found]


def judged(project):
    (result,) = project.run(DAY)
    return result.verdict, result.cause


@pytest.mark.parametrize("engine", AUDIT_ENGINES)
def test_the_command_and_the_context_manager_log_alike(
    project, configure, new_database, capsys, engine
):
    configure(audit=new_database(engine))
    assert log(project, *TWO_DROPPED).stdout == "2026-05-03 in: 12 out: 10 dropped: 2\n"
    with rowcall.track_load("orders", DAY) as load:
        load.rows_in, load.rows_out = numpy.int64(12), 10
        load.drop(numpy.int64(1), "duplicate")
        load.drop(1, "bad quantity")
        load.drop(0, "too old")
    assert capsys.readouterr().out == "2026-05-03 in: 12 out: 10 dropped: 2\n"
    reasons = {"duplicate": 1, "bad quantity": 1}
    assert loads(project, "dropped", "reasons", "superseded") == [
        (2, reasons, True),
        (2, reasons, False),
    ]


@pytest.mark.parametrize(
    ("counts", "flag"),
    [((0, 0), "empty"), ((12, 9), "allow_dropped"), ((2, 0), "allow_dropped"), ((1, 2), "more")],
)
def test_an_odd_run_is_flagged(project, configure, counts, flag):
    configure(allow_dropped="2 rows")
    outcome = log(project, "--in", counts[0], "--out", counts[1])
    assert (outcome.exit_code, flag in outcome.stderr) == (0, True)
    assert flag in loads(project, "flag")[0][0]


def test_drops_within_the_allowance_are_ok_and_not_flagged(project, configure):
    configure(allow_dropped="2 rows")
    assert log(project, *TWO_DROPPED).stderr == ""
    assert judged(project) == ("ok", "dropped_in_pipeline")


def test_drops_beyond_the_allowance_fail(project, configure):
    configure(allow_dropped="1 row")
    log(project, *TWO_DROPPED)
    assert judged(project) == ("failed", "dropped_in_pipeline")


def test_no_allowance_covers_an_empty_target(project, configure):
    configure(target_rows=0, allow_dropped="100%")
    log(project, "--in", 12, "--out", 0)
    assert judged(project) == ("failed", "dropped_in_pipeline")


def test_what_the_drops_leave_unexplained_is_said(project, configure):
    configure(target_rows=9, allow_dropped="50%")
    log(project, *TWO_DROPPED)
    (result,) = project.run(DAY)
    assert (result.verdict, result.cause) == ("failed", "partial_load")
    assert result.detail == (
        "3 short: the load dropped 2 (1 duplicate, 1 bad quantity); 1 is unexplained."
    )


def test_batches_add_up_and_a_repeat_supersedes(project, configure):
    configure(allow_dropped="2 rows")
    for batch, rows_out in (("a", 2), ("b", 5), ("a", 5)):
        log(project, "--in", 6, "--out", rows_out, "--batch", batch)
    assert judged(project) == ("ok", "dropped_in_pipeline")


def test_drops_are_held_against_all_segments_of_the_day(project, source, target):
    source.create("orders", {"day": "date", "region": "text"}, [(DAY, "eu"), (DAY, "us")] * 6)
    target.create("orders", {"day": "date", "region": "text"}, [(DAY, "eu"), (DAY, "us")] * 5)
    project.configure(source, target, ORDERS | {"by": "region", "allow_dropped": "2 rows"})
    log(project, *TWO_DROPPED)
    assert [(r.verdict, r.cause) for r in project.run(DAY)] == [("ok", "dropped_in_pipeline")] * 2


def test_a_run_that_raises_is_logged_as_failed_and_explains_nothing(project, configure):
    configure(allow_dropped="2 rows")
    with pytest.raises(OSError, match="hunter2"), rowcall.track_load("orders", DAY) as load:
        load.rows_in, load.rows_out = 12, 10
        raise OSError("cannot reach postgresql://etl:hunter2@dwh/x")
    assert loads(project, "failed", "flag") == [
        (True, "failed: OSError: cannot reach postgresql://etl:***@dwh/x")
    ]
    assert judged(project) == ("failed", "partial_load")


def test_an_audit_database_that_is_down_breaks_no_pipeline(project, configure, capsys):
    configure(audit=f"postgresql://recon@127.0.0.1:{free_port()}/audit")
    outcome = log(project, "--in", 1, "--out", 1)
    assert (outcome.exit_code, outcome.stdout) == (0, "2026-05-03 in: 1 out: 1 dropped: 0\n")
    assert "stored by a later command" in outcome.stderr
    with pytest.raises(ZeroDivisionError), rowcall.track_load("orders", DAY):
        raise ZeroDivisionError
    printed = capsys.readouterr()
    assert (printed.out, "stored by a later command" in printed.err) == (
        "2026-05-03 in: 0 out: 0 dropped: 0\n",
        True,
    )


@contextmanager
def audit_out_of_reach(project):
    """A folder in the place of the SQLite file cannot be opened."""
    audit = project.folder / "rowcall.db"
    audit.mkdir()
    yield
    audit.rmdir()


def test_a_load_logged_while_the_audit_is_down_explains_the_next_runs_shortfall(project, configure):
    configure()
    with audit_out_of_reach(project):
        log(project, "--in", 12, "--out", 11)
        log(project, "--in", 12, "--out", 10, "--dropped", "duplicate=2")
    assert judged(project) == ("failed", "dropped_in_pipeline")
    assert loads(project, "dropped", "superseded") == [(1, True), (2, False)]
    assert list((project.folder / "rowcall-unstored").iterdir()) == []


def test_a_kept_load_is_stored_once_and_supersedes_no_later_one(project, configure):
    configure()
    with audit_out_of_reach(project):
        log(project, "--in", 12, "--out", 11)
    [kept] = (project.folder / "rowcall-unstored").iterdir()
    content = kept.read_bytes()
    kept.write_text("{")
    assert f"Cannot take up the kept load {kept}" in log(project, "--in", 12, "--out", 10).stderr
    for _ in range(2):
        kept.write_bytes(content)
        assert loads(project, "dropped", "superseded") == [(1, True), (2, False)]


def test_a_kept_load_goes_to_its_own_project_alone(project, source, target):
    def configure(name):
        project.configure(source, target, {"table": "orders"}, project=name)

    configure("dev")
    with audit_out_of_reach(project):
        log(project, "--in", 12, "--out", 11)
    configure("production")
    assert loads(project, "dropped") == []
    configure("dev")
    assert loads(project, "dropped") == [(1,)]


def test_a_count_that_is_no_count_is_refused(project, configure):
    configure()
    with (
        pytest.raises(rowcall.UsageError, match="rows_out"),
        rowcall.track_load("orders", DAY) as load,
    ):
        load.rows_out = None
    assert loads(project, "failed") == [(True,)]
    assert log(project, "--in", 1, "--out", 1, "--dropped", "duplicate").exit_code == 2


def test_the_example_makes_its_odd_days_stand_out(project, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "orders_pipeline"
    leftovers = shutil.ignore_patterns("lake", "rowcall.db*")
    shutil.copytree(example, tmp_path, ignore=leftovers, dirs_exist_ok=True)
    job = subprocess.run(
        [sys.executable, "pipeline.py"], capture_output=True, text=True, check=True
    )
    assert {
        "2026-05-01 in: 10 out: 10 dropped: 0",
        "2026-05-03 in: 12 out: 10 dropped: 2",
        "2026-05-08 in: 0 out: 0 dropped: 0",
    } < set(job.stdout.splitlines())
    days = "--from", "2026-05-01", "--to", "2026-05-08"
    flagged = [line[:10] for line in project.cli("loads", *days).stdout.splitlines() if "!" in line]
    assert flagged == ["2026-05-03", "2026-05-08"]
    results = project.cli("run", *days, "--format", "json").json["results"]
    assert {r["business_date"]: r["cause"] for r in results if r["verdict"] != "ok"} == {
        "2026-05-03": "dropped_in_pipeline",
        "2026-05-08": "empty_day",
    }


def test_a_kept_load_that_the_audit_refuses_stops_no_run(project, configure, new_database):
    audit = new_database("postgresql")
    configure(audit=audit)
    log(project, "--in", 1, "--out", 1)
    audit.execute("ALTER TABLE recon_load ADD CHECK (rows_in < 10)")
    log(project, "--in", 12, "--out", 10)
    outcome = project.cli("run", "--date", DAY)
    assert (outcome.exit_code, "Cannot take up the kept load" in outcome.stderr) == (1, True)
