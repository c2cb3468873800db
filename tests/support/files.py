"""Exports as the tests make them, and a configuration that compares two."""

import json

import duckdb

from tests.support.project import READ_APART

ORDERS = "FROM (VALUES (1, 'eu', 0.10), (2, 'eu', 0.20), (3, 'us', 5.00)) t(id, region, amount)"


def export(project, name, query=ORDERS):
    """Writes a query's rows in the format that the name says, and gives the file's bytes."""
    path = project.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as session:
        session.execute(f"COPY ({query}) TO '{str(path).replace(chr(39), chr(39) * 2)}'")
    return path.read_bytes()


def write(project, name, text):
    path = project.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, newline="")


def compare(project, source, target=None, **keys):
    """A side is a pattern or its keys. Without a target, the source is compared with itself."""
    ours, theirs = (s if isinstance(s, dict) else {"files": s} for s in (source, target or source))
    checks = [{"name": "orders", "source": ours, "target": theirs, **keys}]
    project.write(json.dumps({"checks": checks, "defaults": {} if target else READ_APART}))
