"""Writes rows to CSV or Parquet files, one for each day, as an export does."""

import csv
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.simulation.tables import unequal_keys
from benchmarks.simulation.variants import Form


class Exports:
    """The files of the sources, or those of the targets."""

    def __init__(self, folder, tables, *, is_source):
        self.folder = folder
        self.tables = tables
        self.is_source = is_source
        self.written = defaultdict(dict)

    def create(self):
        for table in self.tables:
            self._folder_of(table).mkdir(parents=True)

    def _folder_of(self, table):
        return self.folder / (table.source_folder if self.is_source else table.target_folder)

    def write(self, now):
        """Rewrites the file of each day that has changed. A day without rows has no file."""
        for table in self.tables:
            sides = table.sides_at(now)
            form = table.variant.source_form if self.is_source else table.variant.target_form
            wanted = _records_by_day(sides.source if self.is_source else sides.target)
            for day in unequal_keys(self.written[table], wanted):
                path = self._folder_of(table) / f"{day}.{form}"
                if day in wanted:
                    WRITERS[form](path, wanted[day])
                else:
                    path.unlink()
            self.written[table] = wanted


def _records_by_day(side):
    days = defaultdict(list)
    for key in sorted(side):
        for row in side[key]:
            record = row._asdict()
            if not row.updated_at:
                del record["updated_at"]
            days[row.created_at.date()].append(record)
    return days


def _write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)


def _write_parquet(path, records):
    pq.write_table(pa.Table.from_pylist(records), path)


WRITERS = {Form.CSV: _write_csv, Form.PARQUET: _write_parquet}
