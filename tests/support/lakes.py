"""What the tests of Delta and Iceberg tables share."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet

from tests.support.files import compare

FIRST, SECOND = "2026-05-01", "2026-05-02"


def orders(*rows):
    ids, days, statuses = zip(*rows, strict=True)
    days = [day and date.fromisoformat(day) for day in days]
    statuses = pa.array(statuses, pa.string())
    return pa.table({"id": ids, "day": pa.array(days, pa.date32()), "status": statuses})


def compared_with(project, rows, side, **keys):
    """Compares every value of a side with the rows that it should have."""
    pa.parquet.write_table(rows, project.folder / "expected.parquet")
    compare(project, "expected.parquet", side, key="id", compare="all", **keys)


def assert_has(project, side, rows):
    compared_with(project, rows, side)
    (result,) = project.run()
    assert (result.verdict, result.target, result.depth) == ("ok", len(rows), "values"), (
        result.detail
    )
