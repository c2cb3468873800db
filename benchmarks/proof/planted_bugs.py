"""Shows that the simulation can fail: it plants a bug in a copy of rowcall, and expects a breach.

Run it as `python -m benchmarks.proof.planted_bugs`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import rowcall

SIZE = ["--projects", "2", "--tables", "30", "--nights", "14"]


class Bug(NamedTuple):
    what: str
    file: str
    right: str
    wrong: str

    def plant(self, package):
        path = package / self.file
        assert path.read_text().count(self.right) == 1, f"{self.file} has changed"
        path.write_text(path.read_text().replace(self.right, self.wrong))


BUGS = (
    Bug(
        "an edit of the file leaves earlier results standing",
        "config/definition.py",
        'compare="all" if side.compares_all else side.compare,',
        "",
    ),
    Bug(
        "an acceptance holds whatever the difference becomes",
        "core/verdicts.py",
        "if seen.acceptance and _is_as_accepted(seen, result, wait):",
        "if seen.acceptance:",
    ),
    Bug(
        "history compares only the number of rows",
        "measure/history.py",
        "ours.equals(theirs)",
        "ours.rows == theirs.rows",
    ),
    Bug(
        "a change of the source gets no time to arrive",
        "core/sighting.py",
        "return self.rules.deadline_from(self.at)",
        "return self.at",
    ),
    Bug(
        "an alert that the chat refuses counts as sent",
        "service/alerts.py",
        "return owed[index:]",
        "continue",
    ),
)


def breaches_with(bug):
    with TemporaryDirectory() as folder:
        package = Path(shutil.copytree(Path(rowcall.__file__).parent, Path(folder, "rowcall")))
        if bug:
            bug.plant(package)
        command = [sys.executable, "-m", "benchmarks.proof", *SIZE]
        environment = os.environ | {"PYTHONPATH": folder}
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    assert "breaches of" in done.stdout, "the simulation did not get to its end"
    return re.findall(r"^ *([1-9][\d,]* breaches of: .*)", done.stdout, re.MULTILINE)


if __name__ == "__main__":
    assert not breaches_with(None), "the simulation fails without any bug"
    unnoticed = 0
    for bug in BUGS:
        found = breaches_with(bug)
        unnoticed += not found
        print(bug.what, *found or ["NOT NOTICED"], sep="\n  ", flush=True)
    sys.exit(bool(unnoticed))
