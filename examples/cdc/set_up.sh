#!/usr/bin/env bash
# Makes three databases on the server that PGHOST, PGPORT and PGUSER name, which needs
# wal_level = logical: pgbench's `bank`, its logical `replica`, and an empty change `log`.
#
# Then start debezium_log.py and the workload, and compare either copy:
#   pgbench -n -T 600 -R 50 -b tpcb-like@9 -f accounts.sql@1 bank &
#   rowcall init postgresql://$PGUSER@$PGHOST:$PGPORT/bank postgresql://$PGUSER@$PGHOST:$PGPORT/log
#   rowcall run
set -euo pipefail
sql() { psql --quiet --no-psqlrc --set ON_ERROR_STOP=1 --output /dev/null "$@"; }

for database in bank replica log; do createdb "$database"; done
pgbench --initialize --quiet --scale "${SCALE:-1}" bank
sql bank -c "CREATE PUBLICATION bank FOR ALL TABLES"

pg_dump --schema-only --no-publications bank | sql replica
# A subscription cannot make its own slot on the same server.
sql bank -c "SELECT pg_create_logical_replication_slot('replica', 'pgoutput')"
sql replica -c "CREATE SUBSCRIPTION replica
    CONNECTION 'host=$PGHOST port=$PGPORT user=$PGUSER dbname=bank'
    PUBLICATION bank WITH (create_slot = false)"

# The log has the bank's columns and Debezium's own, and no keys.
pg_dump --section pre-data bank | sql log
for table in accounts branches tellers history; do
    sql log -c "ALTER TABLE pgbench_$table
        ADD __op text, ADD __deleted boolean, ADD __ts_ms bigint, ADD __lsn bigint"
done
