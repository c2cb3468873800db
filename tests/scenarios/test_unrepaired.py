"""What nobody has repaired never reads as healed, and an accepted loss is shown as one."""

import csv
from datetime import date

import pytest

from tests.support.shop import MARCH, ORDERS, RECENT, ROWS, delete, history_of, orders_of

pytestmark = pytest.mark.usefixtures("slow")
KEYED = ORDERS | {"key": "id"}
TEST_ORDERS = f"status = 'test' AND date(created_at) = '{RECENT}'"
TOMORROW = date(2024, 4, 1)


def report(shop, form):
    return shop.project.cli("report", "--month", "2024-03", "--format", form).stdout


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.parametrize(
    ("check", "day"), [(KEYED, [RECENT]), ({"table": "orders"}, [])], ids=["day", "whole"]
)
def test_an_accepted_shortfall_stays_so_when_the_source_loses_those_rows(shop, check, day):
    shop.configure(check)
    delete(shop.target, TEST_ORDERS)
    assert shop.run().exit_code == 1
    shop.accept(*day)
    delete(shop.source, TEST_ORDERS)
    assert [shop.run().exit_code for _ in range(2)] == [0, 0]
    assert shop.incidents("resolution") == [("accepted",)]


def test_an_accepted_day_whose_source_shrank_heals_only_once_the_rows_are_back(shop):
    for side in (shop.target, shop.source):
        delete(side, TEST_ORDERS)
        [result] = shop.run(RECENT)
    assert result.cause == "source_shrank"
    shop.accept(RECENT)
    assert (shop.run(RECENT).exit_code, shop.incidents("resolution")) == (0, [("accepted",)])
    for side in (shop.target, shop.source):
        side.insert("orders", orders_of([RECENT])[-2:])
    assert (shop.run(RECENT).exit_code, shop.incidents("resolution")) == (0, [("healed",)])


def test_the_evidence_shows_the_accepted_loss_of_days_that_had_passed(shop):
    shop.run_march()
    delete(shop.target, f"created_at < '{MARCH[2]}'")
    shop.run()
    shop.accept()
    shop.run()
    lost = rows_of(report(shop, "csv"))[:2]
    assert {(row["verdict"], row["accepted_by"], row["note"]) for row in lost} == {
        ("accepted", "ana", "known")
    }
    assert all(f"the target lacks {ROWS} of {ROWS} rows" in row["detail"] for row in lost)
    [figures] = shop.project.cli("report", "--month", "2024-03", "--format", "json").json["checks"]
    assert figures["accepted"] == 3  # The two days, and history's own failure.
    assert "accepted by ana: known" in report(shop, "html")
    assert shop.gate(MARCH[0], "--day-only") != 0
    assert shop.project.cli("unaccept", "orders", "--note", "no").exit_code == 0
    first = rows_of(report(shop, "csv"))[0]
    assert (first["accepted_by"], "never counted" in first["detail"]) == ("", False)


class TestAWrongRowDatedTomorrow:
    @pytest.fixture(autouse=True, params=[{"compare": "all", "key": "id"}, {"sums": ["amount"]}])
    def failed(self, shop, request):
        shop.configure(ORDERS | {"allow_empty": True} | request.param)
        for side in (shop.source, shop.target):
            side.insert("orders", orders_of([TOMORROW]))
        self.set_amount(shop, 99)
        assert history_of(shop.run()).verdict == "failed"

    def set_amount(self, shop, amount):
        key = TOMORROW.toordinal() * 1000
        shop.target.execute(f"UPDATE orders SET amount = {amount} WHERE id = {key}")

    @pytest.mark.parametrize(
        ("amount", "incidents"),
        [(10, {("history", "healed")}), (99, {("history", "expired"), ("day", None)})],
    )
    def test_fails_until_its_day_is_judged(self, shop, amount, incidents):
        assert [shop.run(night=TOMORROW).exit_code for _ in range(2)] == [1, 1]
        assert shop.incidents("resolution") == [(None,)]
        self.set_amount(shop, amount)
        shop.run(night="2024-04-02")
        assert set(shop.incidents("scope", "resolution")) == incidents

    def test_stays_accepted_when_its_day_comes(self, shop):
        shop.accept()
        assert [shop.run(night=TOMORROW).exit_code for _ in range(2)] == [0, 0]
        assert shop.incidents("resolution") == [("accepted",)]
