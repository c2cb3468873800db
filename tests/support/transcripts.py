"""Types a page's `console` blocks, and holds the page to what the commands really print.

In a block, a line of `...` stands for any lines. After a change of wording, set
ROWCALL_TEST_RENEW_PAGES=1 and run the page's tests in one process: they write the new output in.
"""

import os
import re
import runpy
import shlex
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from typer.testing import CliRunner

from rowcall.cli import app

DOCS = Path(__file__).parents[2] / "docs"
TIME_OF_A_COMMAND = timedelta(seconds=20)


def fenced(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def sections(page):
    """The text under each second-level heading."""
    parts = re.split(r"^## (.*)\n", page.read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def is_shown_rightly(shown, printed):
    lines = shown.splitlines()
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line + "\n") for line in lines)
    return re.fullmatch(pattern, printed) is not None


@dataclass
class Answer:
    exit_code: int
    output: str


class Reader:
    """Follows a page, or one section of it, block by block. Each command moves `now` on a little.

    Variables in `own_variables` keep the test's value, whatever the page exports.
    """

    def __init__(self, page, heading, monkeypatch, now):
        self.page, self.heading, self.monkeypatch, self.now = page, heading, monkeypatch, now
        self.blocks_left = fenced("console", self.text)
        self.compares_output = True
        self.own_variables = set()
        self.last = None
        reader = self

        class SetTime(datetime):
            @classmethod
            def now(cls, tz=None):
                return reader.now.astimezone(tz)

        self.datetime = SetTime
        monkeypatch.setattr("rowcall.clock.datetime", SetTime)
        # A slow machine would otherwise add lines of progress.
        monkeypatch.setattr("rowcall.cli.terminal.QUIET_SECONDS", float("inf"))

    @property
    def text(self):
        return sections(self.page)[self.heading] if self.heading else self.page.read_text()

    def export(self, **variables):
        self.own_variables |= set(variables)
        for name, value in variables.items():
            self.monkeypatch.setenv(name, value)

    def next_block(self):
        """Runs the next block, and gives the exit codes of its rowcall commands."""
        block, renewed, exit_codes = self.blocks_left.pop(0), "", []
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            answer = self.type(command)
            if re.match(r"(\w+=\S+ )*rowcall ", command):
                exit_codes.append(answer.exit_code)
            is_right = is_shown_rightly(shown, answer.output) or not self.compares_output
            renewed += f"$ {command}\n{shown if is_right else answer.output}"
        if renewed != block and os.environ.get("ROWCALL_TEST_RENEW_PAGES"):
            self.renew(renewed)
        else:
            assert block == renewed
        return exit_codes

    def renew(self, renewed):
        old = self.text
        pieces = re.split(r"(?<=```console\n)(.*?)(?=```)", old, flags=re.S)
        pieces[-2 * len(self.blocks_left) - 2] = renewed
        self.page.write_text(self.page.read_text().replace(old, "".join(pieces)))

    def type(self, command):
        """Understands `export`, `echo $?`, `python FILE`, and rowcall with variables and `>`."""
        self.now += TIME_OF_A_COMMAND
        match shlex.split(os.path.expandvars(command), comments=True):
            case ["echo", "$?"]:
                self.last = Answer(0, f"{self.last.exit_code}\n")
            case ["export", *assignments]:
                for name, value in (one.split("=", 1) for one in assignments):
                    if name not in self.own_variables:
                        self.monkeypatch.setenv(name, value)
                self.last = Answer(0, "")
            case ["python", script, *arguments]:
                with (
                    patch("sys.argv", [script, *arguments]),
                    patch("datetime.datetime", self.datetime),
                ):
                    runpy.run_path(script, run_name="__main__")
                self.last = Answer(0, "")
            case [*words, ">", file]:
                result = run_rowcall(words)
                Path(file).write_text(result.stdout)
                self.last = Answer(result.exit_code, result.stderr)
            case words:
                result = run_rowcall(words)
                self.last = Answer(result.exit_code, result.output)
        return self.last


def run_rowcall(words):
    start = words.index("rowcall")
    variables = dict(word.split("=", 1) for word in words[:start])
    return CliRunner().invoke(app, words[start + 1 :], env=variables, catch_exceptions=False)
