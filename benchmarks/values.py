"""Times `compare: all` on a table of 12 columns from MariaDB to PostgreSQL, beside reladiff.

Run it as `python -m benchmarks.values [ROWS]`. Above 2M rows only rowcall runs, and only once.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from random import Random

from benchmarks import reladiff
from benchmarks.rig import ROWCALL, TODAY, once, race, rig

ROWS, CHANGES, DAYS = 2_000_000, 1000, 7
LIMIT = [sys.executable, Path(__file__).with_name("values_limit.py")]
FIRST = TODAY - timedelta(days=DAYS)


def fill(source, target, rows):
    step = DAYS * 86400 * 10**6 // rows
    in_mariadb = [
        """CREATE TABLE orders (id BIGINT PRIMARY KEY, customer_id INT NOT NULL,
            status VARCHAR(20) NOT NULL, amount DECIMAL(12, 2), quantity INT, email VARCHAR(255),
            city VARCHAR(50), note TEXT, is_paid BOOLEAN, weight DOUBLE,
            created_at DATETIME(6) NOT NULL, updated_at DATETIME(6), KEY (created_at))""",
        f"""INSERT INTO orders SELECT seq, seq * 7919 % 100003,
            ELT(1 + seq % 4, 'new', 'paid', 'shipped', 'returned'), seq * 31 % 99991 / 100, seq % 9,
            CONCAT('user', seq, '@example.com'), CONCAT('Städtchen ', seq % 977),
            IF(seq % 3 = 0, NULL, CONCAT('leave it at door ', seq % 101)), seq % 2,
            (seq % 9973) / 8e0, TIMESTAMP '{FIRST} 00:00:00' + INTERVAL (seq * {step}) MICROSECOND,
            TIMESTAMP '{FIRST} 00:00:00' + INTERVAL (seq * {step} DIV 2) MICROSECOND
            FROM seq_0_to_{rows - 1}""",
        "ANALYZE TABLE orders",
    ]
    in_postgresql = [
        """CREATE TABLE orders (id BIGINT, customer_id INT, status VARCHAR(20),
            amount NUMERIC(12, 2), quantity INT, email VARCHAR(255), city VARCHAR(50), note TEXT,
            is_paid BOOLEAN, weight FLOAT8, created_at TIMESTAMP, updated_at TIMESTAMP)""",
        f"""INSERT INTO orders SELECT n, n * 7919 % 100003,
            (ARRAY['new', 'paid', 'shipped', 'returned'])[1 + n % 4], n * 31 % 99991 / 100.0, n % 9,
            'user' || n || '@example.com', 'Städtchen ' || n % 977,
            CASE WHEN n % 3 > 0 THEN 'leave it at door ' || n % 101 END, n % 2 = 1,
            (n % 9973) / 8.0, TIMESTAMP '{FIRST}' + n * {step} * INTERVAL '1 microsecond',
            TIMESTAMP '{FIRST}' + n * {step} / 2 * INTERVAL '1 microsecond'
            FROM generate_series(0::bigint, {rows - 1}) n""",
        "ALTER TABLE orders ADD PRIMARY KEY (id)",
        "CREATE INDEX ON orders (created_at)",
        "VACUUM ANALYZE orders",
        "CHECKPOINT",
    ]
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda s, sql: s.execute(*sql), (source, target), (in_mariadb, in_postgresql))
        )


def spoil(target, rows):
    ids = sorted(Random(1).sample(range(rows), CHANGES))
    target.execute(f"UPDATE orders SET status = 'lost' WHERE id IN {tuple(ids)}", "VACUUM orders")
    return ids


def runner(project, changed):
    """Gives a function that times one run, and ends the benchmark if its answer is wrong."""

    def run():
        timing = once([*ROWCALL, "run", "--format", "json"], project.folder, status=bool(changed))
        results = json.loads(timing.stdout)["results"]
        columns = {one["column"] for result in results for one in result["columns"]}
        found = sum(result["rows_differing"] for result in results), columns
        assert found == (len(changed), {"status"} if changed else set()), results
        return timing

    return run


def explainer(project, changed):
    def explain():
        timing = once([*ROWCALL, "explain", "orders", "--all"], project.folder)
        assert sorted(int(line.split(",")[1]) for line in timing.stdout.split()[1:]) == changed
        return timing

    return explain


def main(rows=ROWS):
    with rig() as servers:
        source, target = servers.databases()
        fill(source, target, rows)
        check = {"table": "orders", "compare": "all", "sweep": "off"}
        whole = servers.project(source, target, check)
        by_day = servers.project(source, target, check | {"date_column": "created_at"})
        for is_spoilt in (False, True):
            changed = spoil(target, rows) if is_spoilt else []
            runners = {"whole": runner(whole, changed), f"in {DAYS} days": runner(by_day, changed)}
            runners |= {"explain --all": explainer(whole, changed)} if changed else {}
            print(f"{rows:,} rows, {len(changed):,} changed", flush=True)
            if rows <= ROWS:
                compare(source, target, runners, changed)
            else:
                for label, timing in ((label, run()) for label, run in runners.items()):
                    print(f"  {label}: {timing.seconds:.1f} s, {timing.megabytes:.0f} MB")


def compare(source, target, runners, changed):
    def bare():
        timing = once([*LIMIT, source.url, target.url.replace("+psycopg", ""), "orders"])
        assert (len(set(timing.stdout.split())) == 2) == bool(changed), timing.stdout
        return timing

    limit, *timings = race(bare, *runners.values(), rounds=3)
    other = reladiff.diff(source, target, "orders")
    named = sorted(map(int, re.findall(r"^\+ (\d+),", other.stdout, re.MULTILINE)))
    assert named == changed, other.stdout[:2000]
    print(f"  the limit: {limit.seconds:.1f} s; reladiff: {other.seconds:.1f} s")
    for label, (seconds, megabytes, _) in zip(runners, timings, strict=True):
        ratios = f"{seconds / limit.seconds:.2f} times the limit"
        ratios += f", {other.seconds / seconds:.2f} times as fast as reladiff"
        print(f"  {label}: {seconds:.1f} s, {megabytes:.0f} MB; {ratios}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
