"""The release of format 0002 called every failure that passed healed, even after an edit."""

import pytest

from tests.support.databases import AUDIT_ENGINES
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at
from tests.support.released import release_of

NIGHT = """
from datetime import UTC, datetime
import rowcall
rowcall.run(clock=lambda: datetime(2024, 3, 4, {hour}, tzinfo=UTC))
"""


@pytest.mark.usefixtures("slow")
@pytest.mark.parametrize("engine", AUDIT_ENGINES)
def test_what_an_edit_has_ended_or_ends_later_is_redefined(
    project, source, target, new_database, tmp_path_factory, engine
):
    released = release_of("0002", tmp_path_factory.mktemp("released"))
    audit = new_database(engine)
    create_orders(source, {MARCH_1: 10, MARCH_2: 10, MARCH_3: 10})
    create_orders(target, {MARCH_1: 9, MARCH_2: 8, MARCH_3: 7})

    def tolerate(rows):
        check = ORDERS | {"lookback": 3, "tolerance": f"{rows} rows"}
        project.configure(source, target, check, audit=audit)

    for hour, rows in ((2, 0), (3, 1)):
        tolerate(rows)
        released.python(project.folder, NIGHT.format(hour=hour))
    add_orders(target, MARCH_2, 2)
    released.python(project.folder, NIGHT.format(hour=4))
    outcomes = "SELECT resolution FROM recon_incident ORDER BY business_date"
    assert audit.rows(outcomes) == [("healed",), ("healed",), (None,)]
    tolerate(3)
    project.run(clock=at("2024-03-04 05:00"))
    assert audit.rows(outcomes) == [("redefined",), ("healed",), ("redefined",)]
