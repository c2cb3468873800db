"""Times whole `rowcall run` processes on two files, beside DuckDB alone on the same two.

Run it as `python -m benchmarks.files [ROWS]`. The files take 90 MB for each million rows.
"""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rig import ROWCALL, compile_rowcall, once, race

DAY = "2026-05-01"
ORDERS = f"""
SELECT i AS id, TIMESTAMP '{DAY}' + INTERVAL (i % 86400) SECOND AS created_at,
    'customer ' || i % 9973 AS name, ['eu', 'us', 'ap'][1 + i % 3] AS region,
    CAST(i % 99991 / 100 AS DECIMAL(10, 2)) AS amount, md5(CAST(i AS TEXT)) AS note
FROM range({{}}) t(i)"""
DUCKDB = "import duckdb, sys; print(*(duckdb.execute(q).fetchone()[0] for q in sys.argv[1:]))"
# What each depth has rowcall compare, and DuckDB select.
DEPTHS = {
    "counts": ({}, "COUNT(*)"),
    "key and sums": ({"key": "id", "sums": "amount"}, "COUNT(*), COUNT(DISTINCT id), SUM(amount)"),
}


def duckdb(folder, *statements):
    """Runs in a process of its own, since a child's peak memory starts at that of its parent."""
    return once([sys.executable, "-c", DUCKDB, *statements], folder)


def measure(folder, rows, suffix):
    paths = [folder / f"{role}-{DAY}.{suffix}" for role in ("source", "target")]
    duckdb(folder, f"COPY ({ORDERS.format(rows)}) TO '{paths[0]}'")
    paths[1].hardlink_to(paths[0])
    sides = {role: {"files": f"{role}-{{date}}.{suffix}"} for role in ("source", "target")}
    for depth, (keys, items) in DEPTHS.items():
        check = {"name": f"{suffix}, {depth}", **sides, **keys}
        (folder / "rowcall.yml").write_text(json.dumps({"checks": [check]}))
        ours, alone = race(
            partial(once, [*ROWCALL, "run", "--date", DAY, "--format", "json"], folder),
            partial(duckdb, folder, *(f"SELECT {items} FROM '{path}'" for path in paths)),
            rounds=3 if rows <= 5_000_000 else 1,
        )
        (result,) = json.loads(ours.stdout)["results"]
        assert [result["source"], result["target"]] == [rows] * 2
        assert alone.stdout.split()[-2:] == [str(rows)] * 2
        print(
            f"{rows:,} rows of {check['name']:22} {ours.seconds:6.2f} s, {ours.megabytes:4.0f} MB; "
            f"DuckDB {alone.seconds:6.2f} s, {alone.megabytes:5.0f} MB: "
            f"{ours.seconds / alone.seconds:.2f} times",
            flush=True,
        )
    for path in paths:
        path.unlink()


if __name__ == "__main__":
    compile_rowcall()
    for suffix in ("csv", "parquet"):
        with TemporaryDirectory() as folder:
            measure(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 5_000_000, suffix)
