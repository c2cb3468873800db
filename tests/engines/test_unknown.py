"""The base alone, on PostgreSQL under a name that rowcall does not know."""

from sqlalchemy import make_url

from tests.support.guest import base_url


def test_a_value_that_the_driver_cannot_read_is_not_quoted(project, source, new_database):
    postgresql = new_database("postgresql")
    for side in (source, postgresql):
        side.create("t", {"id": "int", "day": "date"}, [(1, "12345-06-07")])
    check = {"table": "t", "key": "id", "compare": "all"}
    project.configure(source, base_url(make_url(postgresql.url)), check)
    detail = project.run().results[0].detail
    assert "failed while it read rows (DataError)" in detail
    assert "06-07" not in detail
