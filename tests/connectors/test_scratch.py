"""Copies of rows go with their run, or after a kill with the next one."""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from tests.support.files import compare, export
from tests.support.project import Project

DAY = "2026-05-01"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def holds_rows(folder):
    return any(b"Lovelace" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


@contextmanager
def run_in_the_middle_of_a_file(folder, temporary):
    """Feeds a run half of a packed file through a pipe, and kills the run at the end."""
    folder.mkdir()
    project = Project(folder)
    export(project, f"{DAY}.parquet")
    os.mkfifo(folder / f"{DAY}.csv.gz")
    compare(project, "{date}.csv.gz", "{date}.parquet")
    packed = gzip.compress(b"id,name\n" + b"1,Lovelace\n" * 400_000, compresslevel=0)
    command = [sys.executable, "-m", "rowcall", "run", "--date", DAY]
    with subprocess.Popen(command, cwd=folder) as run, open(folder / f"{DAY}.csv.gz", "wb") as pipe:
        try:
            pipe.write(packed[: len(packed) // 2])
            while run.poll() is None and not holds_rows(temporary):
                time.sleep(0.05)
            yield
        finally:
            run.kill()
            run.wait()


def test_the_next_run_removes_a_killed_runs_rows_and_not_a_live_ones(project, tmp_path, temporary):
    export(project, f"{DAY}.csv")
    compare(project, "{date}.csv")
    with run_in_the_middle_of_a_file(tmp_path / "other", temporary):
        assert project.run(DAY)[0].verdict == "ok"
        assert holds_rows(temporary)
    assert project.run(DAY)[0].verdict == "ok"
    assert list(temporary.iterdir()) == []


def test_a_folder_that_only_has_such_a_name_stays(project, temporary):
    (temporary / "rowcall-notes" / "rows").mkdir(parents=True)
    export(project, f"{DAY}.csv")
    compare(project, "{date}.csv")
    project.run(DAY)
    assert (temporary / "rowcall-notes" / "rows").exists()


@pytest.mark.parametrize("own_folder", [None, "spill"])
def test_a_duckdb_database_spills_to_scratch_unless_told_otherwise(project, temporary, own_folder):
    path = project.folder / "warehouse.duckdb"
    duckdb.connect(path).close()
    url = f"duckdb:///{path}"
    expected = temporary / "rowcall-"
    if own_folder:
        expected = Path(project.folder, own_folder)
        url += f"?temp_directory={expected}"
    in_place = f"SELECT 1 WHERE starts_with(current_setting('temp_directory'), '{expected}')"
    check = {"name": "spill", "source": {"query": "SELECT 1"}, "target": {"query": in_place}}
    project.configure(url, url, check)
    (result,) = project.run()
    assert (result.source, result.target) == (1, 1), result.detail
    assert list(temporary.iterdir()) == []


def test_a_duckdb_database_that_forbids_another_spill_folder_is_still_counted(project):
    path = project.folder / "warehouse.duckdb"
    duckdb.connect(path).close()
    url = f"duckdb:///{path}?enable_external_access=false"
    check = {"name": "spill", "source": {"query": "SELECT 1"}, "target": {"query": "SELECT 2"}}
    project.configure(url, url, check)
    assert project.run()[0].verdict == "ok"
