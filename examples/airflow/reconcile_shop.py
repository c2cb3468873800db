"""Reconciles yesterday, a task per group of checks, and publishes only a verified day."""

import shlex
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from airflow.sdk import CronTriggerTimetable, dag, task

CONFIG = Path(__file__).with_name("rowcall.yml")
ZONE = "America/New_York"  # `timezone` in rowcall.yml
GROUPS = [["orders", "order_items"], ["pay*"]]


def rowcall(*arguments):
    return shlex.join(["rowcall", *arguments, "-c", str(CONFIG)])


@dag(schedule=CronTriggerTimetable("0 4 * * *", timezone=ZONE), start_date=datetime(2024, 1, 1))
def reconcile_shop():
    @task
    def business_date(dag_run=None):
        # Not {{ ds }}: that is the UTC date on which the run fires, a day that is not over.
        fired = dag_run.logical_date or dag_run.run_after
        return str(fired.astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1))

    # An error (exit 3) or a pending day (exit 4) may have passed by the next try.
    @task.bash(retries=5, retry_delay=timedelta(minutes=30), max_active_tis_per_dag=4)
    def count(checks, day):
        # Exit 1 is a stored verdict, not a reason to retry. The gate acts on it.
        run = rowcall("run", *checks, "--date", day)
        return f"{run}; code=$?; exit $((code == 1 ? 0 : code))"

    @task.bash(retries=0)
    def gate(day):
        return rowcall("status", "--require", day)

    @task
    def publish(day):
        print(f"Publishing {day}")

    day = business_date()
    count.partial(day=day).expand(checks=GROUPS) >> gate(day) >> publish(day)


reconcile_shop()
