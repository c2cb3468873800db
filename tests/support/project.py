"""A folder with a rowcall.yml, and the three ways in which a user runs rowcall on it."""

import json
import subprocess
import sys
from dataclasses import dataclass
from textwrap import dedent

from ruamel.yaml import YAML
from typer.testing import CliRunner

import rowcall

# Loaded now, or they would keep the patched clock of whichever test first uses them.
import rowcall.api
import rowcall.load_log
from tests.support.databases import Database, utc

# These keys let both sides read one table, which a check may not compare with its very self.
READ_APART = {"target": {"where": "0 = 0"}}


@dataclass
class Outcome:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "rowcall.yml"

    def write(self, text):
        self.path.write_text(dedent(text).lstrip("\n"))

    def configure(self, source, target, *checks, **top_level):
        """Each side is a Database, a URL or a connection's keys; each check is a dict."""
        connections = {"source": source, "target": target}
        settings = {"connections": connections, "checks": checks, **top_level}
        plain = json.loads(json.dumps(settings, default=as_text))
        YAML().dump(plain, self.path)

    def configure_alone(self, database, *checks, defaults=None, **top_level):
        """Puts one database on both sides, for a test of how its rows are counted."""
        defaults = READ_APART | (defaults or {})
        self.configure(database, database, *checks, defaults=defaults, **top_level)

    def run(self, date=None, *, tables=None, **options):
        return rowcall.run(self.path, tables, date, **options)

    def history(self, tables=None, **options):
        return rowcall.history(self.path, tables, **options)

    def cli(self, *arguments):
        """Runs a command in this process, in the working directory."""
        from rowcall.cli import app

        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    def subprocess(self, *arguments):
        command = [sys.executable, "-m", "rowcall", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)
        return Outcome(done.returncode, done.stdout, done.stderr)


def as_text(value):
    return value.url if isinstance(value, Database) else str(value)


def but_history(results):
    """Leaves out the result of scope `history`, for a test that is about something else."""
    return [result for result in results if result.scope != "history"]


def counts(results):
    """{"2024-03-01": (source, target), "undated": ..., "total": ...} for one check's results."""
    return by_day(results, "source", "target")


def by_day(results, *fields):
    found = {
        str(result.business_date or result.scope): tuple(getattr(result, name) for name in fields)
        for result in results
    }
    assert len(found) == len(results), f"a day has several results: {results}"
    return found


def at(text):
    """A clock that stands still at this UTC time."""
    return lambda: utc(text)
