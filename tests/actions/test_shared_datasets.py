"""A side that several checks compare is read once a run."""

from tests.support.orders import MARCH_1, ORDERS, create_orders
from tests.support.proxy import Proxy


def test_further_checks_of_one_source_table_cost_it_nothing(project, new_database, target):
    source = new_database("postgresql")
    create_orders(source, {MARCH_1: 5})
    for n in range(1, 5):
        create_orders(target, {MARCH_1: 5}, f"copy{n}")
        create_orders(target, {MARCH_1: n}, f"short{n}")

    def run(copies, kind="copy", **first):
        checks = [ORDERS | {"name": f"{n}", "target": {"table": f"{kind}{n}"}} for n in copies]
        with Proxy(source.url) as proxy:
            connection = {"url": proxy.url, "max_queries": 1}
            project.configure(connection, target, checks[0] | first, *checks[1:])
            report = project.run(MARCH_1, moved=True)
        return proxy.round_trips, [(result.source, result.target) for result in report]

    alone, _ = run([1])
    assert run([1, 2, 3, 4]) == (alone, [(5, 5)] * 4)
    # Each check that differs reads its day a second time.
    assert run([1, 2, 3, 4], "short") == (alone + 4, [(5, 1), (5, 2), (5, 3), (5, 4)])
    # The same table is another dataset once its days are cut elsewhere. That leaves its day
    # empty, which costs one look for any plausible date.
    assert run([1, 2], day_start="13:00") == (alone + 2, [(0, 0), (5, 5)])
