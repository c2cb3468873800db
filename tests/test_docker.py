"""What the Dockerfile and docker-compose.yml do, on servers of our own and without Docker."""

import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.project import but_history

ROOT = Path(__file__).parent.parent
DOCKER = ROOT / "docker"
SERVICES = YAML().load(ROOT / "docker-compose.yml")["services"]


def test_every_port_is_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_manuals_first_line_shows_the_token_and_keeps_it_for_compose(tmp_path):
    manual = (ROOT / "docs" / "operating.md").read_text().splitlines()
    line = manual[manual.index("docker compose up --build") - 1]
    shown = subprocess.check_output(["/bin/sh", "-c", line], cwd=tmp_path, text=True)
    assert re.fullmatch(r"ROWCALL_TOKEN=\w{32}\n", shown)
    assert (tmp_path / ".env").read_text() == shown


@pytest.mark.parametrize(
    ("extras", "asked"),
    [("", ""), ("snowflake,trino", "install --no-cache-dir .[snowflake,trino]\n")],
)
def test_the_build_argument_names_the_extras_that_pip_installs(extras, asked):
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    step = lines[lines.index('ARG EXTRAS=""') + 1].removeprefix("RUN ")
    command = ["/bin/sh", "-c", step.replace("/opt/rowcall/bin/pip", "echo")]
    assert subprocess.check_output(command, env={"EXTRAS": extras}, text=True) == asked
    assert list(SERVICES["rowcall"]["build"]["args"]) == ["EXTRAS"]


def test_the_start_up_steps_lead_to_a_run_that_finds_the_planted_faults(
    project, own_server, monkeypatch
):
    admin_urls = []
    for name, engine, driver, database in (
        ("shop", "mysql", "pymysql", "shop"),
        ("warehouse", "postgresql", "psycopg", "analytics"),
    ):
        server = own_server(engine)
        server.execute(f"CREATE DATABASE {database}")
        with closing(server.connect(database)) as connection:
            for statement in (DOCKER / f"{name}.sql").read_text().split(";")[:-1]:
                connection.cursor().execute(statement)
        admin_urls.append(str(server.url.set(drivername=f"{engine}+{driver}", database=database)))
        monkeypatch.setenv(f"{name.upper()}_HOST", f"127.0.0.1:{server.url.port}")
    for _ in range(2):
        subprocess.run([sys.executable, DOCKER / "seed.py", *admin_urls], check=True)
    shutil.copy(DOCKER / "rowcall.yml", project.path)

    results = project.run()

    assert sorted({(r.table, r.cause) for r in but_history(results) if r.verdict != "ok"}) == [
        ("customers", "extra_rows"),
        ("orders", "partial_load"),
        ("payments", "duplicate_load"),
        ("shipments", "missing_load"),
        ("tickets", "date_shift"),
    ]
    assert [r.source for r in results if r.table == "products"] == [120]
