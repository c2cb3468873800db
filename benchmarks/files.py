"""Times whole `rowcall run` processes on two copies of some rows, beside DuckDB alone on the same.

Run it as `python -m benchmarks.files [ROWS [FORMAT ...]]`. It prints the manual's table. The files
take up to 150 MB for each million rows.
"""

import json
import os
import resource
import shutil
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.rig import ROWCALL, compile_rowcall, once, race

FIRST, LAST = "2026-05-01", "2026-05-05"
ROLES = "source", "target"
ORDERS = f"""
SELECT i AS id, TIMESTAMP '{FIRST}' + INTERVAL (i * 5 * 86400 // {{0}}) SECOND AS created_at,
    'customer ' || i % 9973 AS name, ['eu', 'us', 'ap'][1 + i % 3] AS region,
    CAST(i % 99991 / 100 AS DECIMAL(10, 2)) AS amount, md5(CAST(i AS TEXT)) AS note
FROM range({{0}}) t(i)"""
# All of these run in processes of their own, since a child's peak memory starts at its parent's.
DUCKDB = "import duckdb, sys; print(*(duckdb.execute(q).fetchone()[0] for q in sys.argv[1:]))"
ROWS = "import duckdb, os, sys; rows = duckdb.sql(sys.argv[1]).to_arrow_table(); "
DELTA = "from deltalake import write_deltalake; write_deltalake('source/orders', rows)"
ICEBERG = """from pyiceberg.catalog import load_catalog
catalog = load_catalog('lake', uri='sqlite:///catalog.db')
catalog.create_namespace('shop')
catalog.create_table('shop.orders', rows.schema, os.path.abspath('source/orders')).append(rows)"""
# By format: what rowcall is given, what writes it, and what DuckDB alone reads. Of a lake table
# that is its Parquet files, which here are all current.
FORMATS = {
    "CSV": ("orders.csv", None, "orders.csv"),
    "JSON Lines": ("orders.jsonl", None, "orders.jsonl"),
    "Parquet": ("orders.parquet", None, "orders.parquet"),
    "Delta": ("orders", DELTA, "orders/*.parquet"),
    "Iceberg": ("orders", ICEBERG, "orders/data/*.parquet"),
}
ROW_HASH = "CAST('0x' || left(sha256(concat_ws('|', *COLUMNS(*))), 10) AS BIGINT)"
# What each depth has rowcall compare, and DuckDB add up for each day. Like rowcall, DuckDB counts
# distinct keys only in the target.
DEPTHS = {
    "counted": ({}, "0"),
    "`key`, `sums`": ({"key": "id", "sums": "amount"}, "SUM(id) + SUM(amount)"),
    "`compare: all`": ({"key": "id", "compare": "all"}, f"SUM({ROW_HASH})"),
}


def by_day(path, totals, *, counts_keys):
    rows = "COUNT(DISTINCT id)" if counts_keys else "COUNT(*)"
    days = f"SELECT {rows} AS n, {totals} AS totals FROM '{path}' GROUP BY CAST(created_at AS DATE)"
    return f"SELECT SUM(n), SUM(totals) FROM ({days})"


def python(folder, *arguments):
    return once([sys.executable, "-c", *arguments], folder)


def noting_cpu(seconds, run):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    timing = run()
    seconds.append(used() - before)
    return timing


def measure(folder, rows, name):
    given, writer, read_alone = FORMATS[name]
    (folder / "source").mkdir()
    if writer:
        python(folder, ROWS + writer, ORDERS.format(rows))
    else:
        python(folder, DUCKDB, f"COPY ({ORDERS.format(rows)}) TO 'source/{given}'")
    shutil.copytree(folder / "source", folder / "target", copy_function=os.link)
    sides = {role: {"files": f"{role}/{given}", "assume_committed": True} for role in ROLES}
    command = [*ROWCALL, "run", "--from", FIRST, "--to", LAST, "--format", "json"]
    for number, (depth, (keys, totals)) in enumerate(DEPTHS.items()):
        check = {"name": f"orders{number}", "date_column": "created_at", **sides, **keys}
        (folder / "rowcall.yml").write_text(json.dumps({"checks": [check]}))
        selects = [
            by_day(f"{role}/{read_alone}", totals, counts_keys=bool(keys) and role == "target")
            for role in ROLES
        ]
        cpu = [], []
        ours, alone = race(
            partial(noting_cpu, cpu[0], partial(once, command, folder)),
            partial(noting_cpu, cpu[1], partial(python, folder, DUCKDB, *selects)),
            rounds=3 if rows <= 5_000_000 else 1,
        )
        results = json.loads(ours.stdout)["results"]
        assert [sum(result[role] for result in results) for role in ROLES] == [rows] * 2
        assert alone.stdout.split()[-2:] == [str(rows)] * 2
        our_cpu, their_cpu = (median(seconds[1:]) for seconds in cpu)
        print(
            f"| {name}, {depth} | {ours.seconds:.2f} s, {ours.megabytes:.0f} MB "
            f"| {alone.seconds:.2f} s, {alone.megabytes:,.0f} MB "
            f"| {ours.seconds / alone.seconds:.1f} "
            f"| {our_cpu:.2f} s, {their_cpu:.2f} s: {our_cpu / their_cpu:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    compile_rowcall()
    print("| work | rowcall | DuckDB alone | times | by CPU |\n|---|---|---|---|---|")
    for name in sys.argv[2:] or FORMATS:
        with TemporaryDirectory() as folder:
            measure(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 5_000_000, name)
