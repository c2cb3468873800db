"""reladiff, in an environment of its own."""

import subprocess
import sys
from pathlib import Path

from sqlalchemy import make_url

from benchmarks.rig import once

REQUIREMENTS = ("reladiff[mysql]==0.6.0", "psycopg2-binary")
HOME = Path(__file__).parents[1] / ".tools" / "reladiff"
PROGRAM = HOME / "bin" / "reladiff"


def install():
    if not PROGRAM.exists():
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
        subprocess.run([HOME / "bin" / "pip", "install", "--quiet", *REQUIREMENTS], check=True)


def diff(source, target, table):
    """Compares all columns, and gives the timing. Each changed row is two lines of its output."""
    install()
    ours = make_url(source.url).set(drivername="mysql")
    theirs = make_url(target.url).set(drivername="postgresql")
    return once([PROGRAM, str(ours), table, str(theirs), table, "--columns", "%"])
