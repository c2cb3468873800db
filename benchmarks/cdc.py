"""Runs rowcall again and again on real change data capture, while pgbench goes on writing.

Run it as `.ci/cdc benchmark [RUNS]`, which installs Debezium. Nothing is lost, so it exits 1 if a
check ever fails.
"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.bank import COPIES, bank_with_copies

RUNS = 200
MAX_LAG = "1m"


def verdicts(project, runs):
    found = Counter()
    for _ in range(runs):
        for result in project.subprocess("run", "--format", "json").json["results"]:
            found[result["table"], result["verdict"]] += 1
            if result["verdict"] not in ("ok", "pending"):
                print(project.folder.name, result["table"], result["detail"], flush=True)
    return found


def main(runs=RUNS):
    with bank_with_copies() as bank:
        workload = bank.start_workload()
        # `init` knows a change log by its rows' versions.
        bank.wait_for("log", "SELECT 1 FROM pgbench_history HAVING count(*) > 100")
        projects = [bank.project(copy, "lag", max_lag=MAX_LAG) for copy in COPIES]
        started = time.monotonic()
        with ThreadPoolExecutor() as pool:
            by_copy = list(pool.map(verdicts, projects, [runs] * len(projects)))
        assert workload.poll() is None, "pgbench has ended"
    print(f"{runs} runs on each copy, in {time.monotonic() - started:.0f} s")
    for copy, found in zip(COPIES, by_copy, strict=True):
        for (table, verdict), times in sorted(found.items()):
            print(f"  {copy:8} {table:17} {verdict:8} {times}")
    return any(verdict not in ("ok", "pending") for found in by_copy for _, verdict in found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
