"""Appends each change of the database `bank` to the database `log`, by Debezium's embedded engine.

It needs Java 17 and `pip install pydbzengine`, and runs until it is ended.
"""

import os
from collections import defaultdict

import psycopg
from psycopg import sql
from pydbzengine import BasePythonChangeHandler, DebeziumEngine

SETTINGS = {
    "name": "bank",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "database.hostname": os.environ["PGHOST"],
    "database.port": os.environ["PGPORT"],
    "database.user": os.environ["PGUSER"],
    "database.password": os.environ.get("PGPASSWORD", ""),
    "database.dbname": "bank",
    "plugin.name": "pgoutput",
    "publication.name": "bank",
    "slot.name": "log",
    "topic.prefix": "bank",
    "offset.storage": "org.apache.kafka.connect.storage.FileOffsetBackingStore",
    "offset.storage.file.filename": "offsets.dat",
    "offset.flush.interval.ms": 0,
    "time.precision.mode": "isostring",
    "converter.schemas.enable": "false",
    "tombstones.on.delete": "false",
    "transforms": "flat",
    "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.flat.add.fields": "op,ts_ms,lsn",
    "transforms.flat.delete.tombstone.handling.mode": "rewrite",
}
APPEND = sql.SQL("INSERT INTO {0} SELECT * FROM json_populate_recordset(NULL::{0}, %s)")


class Appender(BasePythonChangeHandler):
    def __init__(self):
        self.target = psycopg.connect(dbname="log", autocommit=True)

    def handleJsonBatch(self, records):
        rows_by_table = defaultdict(list)
        for record in records:
            table = str(record.destination()).rpartition(".")[2]
            rows_by_table[table].append(str(record.value()))
        with self.target.transaction():
            for table, rows in rows_by_table.items():
                self.target.execute(APPEND.format(sql.Identifier(table)), [f"[{','.join(rows)}]"])


DebeziumEngine(SETTINGS, Appender()).run()
