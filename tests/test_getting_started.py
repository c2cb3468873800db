"""The walk-through is followed from its first command to its last, as a reader would."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from ruamel.yaml import YAML

from rowcall.clock import utc_now
from tests.support.databases import utc
from tests.support.receivers import HttpReceiver
from tests.support.transcripts import DOCS, Reader, fenced

PAGE = DOCS / "getting-started.md"


@pytest.fixture
def receiver():
    with HttpReceiver() as receiver:
        yield receiver


def follow(reader, project, receiver):
    (script,) = fenced("python", reader.text)
    configuration, alerts = fenced("yaml", reader.text)
    Path("shop.py").write_text(script)
    reader.export(ALERT_URL=receiver.apprise_url)
    assert reader.next_block() == []

    assert reader.next_block() == [0], "init"
    assert YAML().load(project.path) == YAML().load(configuration)
    assert reader.next_block() == [0], "doctor"
    assert reader.next_block() == [0], "the first run"
    assert days(project) == [("ok", 120, 120, None)] * 7

    assert reader.next_block() == [1], "the accident"
    assert days(project)[-3] == ("failed", 120, 117, "partial_load")
    assert reader.next_block() == [0], "explain"
    assert {"4511", "4512", "4513", "4530"} == set(re.findall(r"\b45\d\d\b", reader.last.output))
    assert reader.next_block() == [0, 0], "the repair"
    assert days(project) == [("ok", 120, 120, None)] * 7
    assert "healed" in reader.last.output
    assert "partial_load" in reader.type("rowcall history orders --attempts").output

    *kept, heading, entry = project.path.read_text().splitlines(keepends=True)
    project.write("".join([*kept, heading.removeprefix("# "), entry.removeprefix("# ")]))
    assert project.path.read_text().endswith(alerts)
    assert reader.next_block() == [0], "test-alert"
    assert len(receiver.requests) == 1

    assert reader.next_block() == [0], "the gate, for yesterday"
    assert reader.next_block() == [4], "the gate, for today"
    assert reader.blocks_left == []


def days(project):
    return [(r.verdict, r.source, r.target, r.cause) for r in project.history() if r.scope == "day"]


def test_the_page_shows_what_its_commands_print(project, receiver, monkeypatch):
    reader = Reader(PAGE, None, monkeypatch, utc("2026-05-04 09:00"))
    follow(reader, project, receiver)

    for command in ("python shop.py break", "rowcall run", "rowcall run"):
        reader.type(command)
    _, alert = receiver.requests
    assert fenced("text", reader.text) == [f"{alert.json['title']}\n{alert.json['message']}\n"]
    assert reader.type("rowcall status orders --require 3d").exit_code == 1
    assert reader.type('rowcall accept orders 3d --note "test orders"').exit_code == 0
    assert reader.type("rowcall status orders --require 3d").exit_code == 0


def test_it_works_today_within_the_grace_and_ends_in_a_service(project, receiver, monkeypatch):
    midnight = utc_now().replace(hour=0, minute=0, second=0)
    reader = Reader(PAGE, None, monkeypatch, midnight)
    reader.compares_output = False
    follow(reader, project, receiver)

    assert "rowcall serve\n" in fenced("sh", reader.text)
    command = [sys.executable, "-m", "rowcall", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in service.stderr)
            address = next(filter(None, found))[0]
            with urlopen(f"{address}/api/incidents?past=true", timeout=60) as answer:
                assert "healed" in answer.read().decode()
        finally:
            service.kill()
