"""The metrics of each check, as Prometheus reads them."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.databases import utc
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, create_orders
from tests.support.web import MARCH_4, THREE_DAYS, serving


def test_each_check_has_its_incidents_and_how_far_it_is_verified(project, source, target):
    create_orders(source, {MARCH_1: 5, MARCH_2: 6, MARCH_3: 7})
    create_orders(target, {MARCH_1: 5, MARCH_2: 4, MARCH_3: 7})
    for side in (source, target):
        side.create("regions", {"id": "int"}, [1])
    never = 'never "counted"\\'
    checks = THREE_DAYS | {"timezone": "Europe/Berlin", "stored_in": "UTC"}, {"table": "regions"}
    project.configure(source, target, *checks, {"name": never, "table": "orders"})
    project.run(tables=["orders", "regions"], clock=MARCH_4)
    with serving(project) as site:
        families = text_string_to_metric_families(site.get("/metrics").text)
    found = {
        family.name: {sample.labels.get("check"): sample.value for sample in family.samples}
        for family in families
    }
    assert found["rowcall_check_open_incidents"] == {"orders": 1, "regions": 0, never: 0}
    assert found["rowcall_check_verified_through_timestamp_seconds"] == {
        "orders": utc("2024-03-01 23:00").timestamp(),
        "regions": MARCH_4().timestamp(),
        never: 0,
    }
