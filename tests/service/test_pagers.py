"""On a pager, each failing check or connection is one alert, which ends with its last incident."""

import pytest

from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.errors import ConfigError
from rowcall.service.scheduler import Service
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import Project
from tests.support.receivers import HttpReceiver
from tests.support.services import (
    EVENT_PAGERS,
    Jira,
    Opsgenie,
    PagerDuty,
    Signl4,
    Splunk,
    standing_in,
)

pytestmark = pytest.mark.usefixtures("slow")
PAYMENTS = {"table": "payments", "date_column": "created_at"}
BOTH_DAYS = {"start": MARCH_1, "end": MARCH_2}
only_pagerduty = pytest.mark.parametrize("pager", [PagerDuty], indirect=True)
every_pager = pytest.mark.parametrize(
    "pager", [PagerDuty, Opsgenie, Jira, Splunk, *EVENT_PAGERS], indirect=True
)


@pytest.fixture(params=[PagerDuty, Opsgenie, Jira, Splunk], ids=lambda kind: kind.__name__)
def pager(request, monkeypatch):
    with standing_in(request.param, monkeypatch) as running:
        yield running


@pytest.fixture
def configure(project, source, target, pager):
    """Orders lack a row on two days, and payments on the first."""
    for table, second_day in (("orders", 4), ("payments", 5)):
        create_orders(source, {MARCH_1: 5, MARCH_2: 5}, table)
        create_orders(target, {MARCH_1: 4, MARCH_2: second_day}, table)

    def write(*checks, others=(), **routing):
        alerts = [{"url": pager.apprise_url, **routing}, *others]
        project.configure(source, target, *(checks or (ORDERS, PAYMENTS)), alerts=alerts)

    write()
    return write


def subjects(texts):
    """Each text is like "rowcall: FAILED orders 2024-03-01: partial_load"."""
    return sorted(text.split()[2] for text in texts)


def tick(project):
    """Does what `serve` does every few seconds."""
    config = load_config(project.path)
    with Audit(config) as audit:
        return Service(config, audit).send_alerts()


@every_pager
def test_a_check_is_one_alert_until_its_last_day_recovers(project, target, pager, configure):
    project.run(**BOTH_DAYS)
    assert subjects(pager.open.values()) == ["orders", "payments"]
    sent = len(pager.requests)
    add_orders(target, MARCH_1, 1)
    project.run(**BOTH_DAYS)
    assert (subjects(pager.open.values()), len(pager.requests)) == (["orders", "payments"], sent)
    add_orders(target, MARCH_2, 1)
    project.run(**BOTH_DAYS)
    assert subjects(pager.open.values()) == ["payments"]
    assert subjects(pager.pages) == ["orders", "payments"]


@pytest.mark.parametrize("pager", EVENT_PAGERS, indirect=True)
def test_a_key_or_an_action_in_the_url_gives_way(project, pager, configure):
    pager.apprise_url += "?dedup=same&thirdparty=same&external_id=same&action=map"
    if isinstance(pager, Signl4):
        pager.apprise_url += "&status=new"
    configure()
    project.run(MARCH_1)
    assert subjects(pager.open.values()) == ["orders", "payments"]
    project.cli("accept", "orders", MARCH_1, "--note", "test rows")
    tick(project)
    assert subjects(pager.open.values()) == ["payments"]


def test_a_service_that_tells_incidents_apart_only_by_title_is_refused(project, source, target):
    token = "0123456789abcdef0123456789abcdef"
    project.configure(source, target, ORDERS, alerts=[f"spike://{token}"])
    with pytest.raises(ConfigError, match=r"Spike\.sh.*jsons://") as refusal:
        load_config(project.path)
    assert token not in str(refusal.value)


def test_another_failed_day_updates_the_alert_and_a_relapse_pages_again(
    project, target, pager, configure
):
    configure(ORDERS)
    project.run(MARCH_1)
    project.run(MARCH_2)
    [(key, text)] = pager.open.items()
    assert text == "rowcall: FAILED orders 2024-03-01: partial_load, and 1 more"
    for day in (MARCH_1, MARCH_2):
        add_orders(target, day, 1)
    project.run(**BOTH_DAYS)
    assert (pager.open, len(pager.pages)) == ({}, 1)
    add_orders(target, MARCH_1, 1)
    project.run(MARCH_1)
    assert (list(pager.open), len(pager.pages)) == ([key], 2)


def test_a_connection_is_one_alert(project, target, pager, configure):
    away = target.path.rename(target.path.with_name("away"))
    project.run(MARCH_3)
    assert list(pager.open.values()) == ["rowcall: ERROR connection target"]
    away.rename(target.path)
    project.run(MARCH_3)
    assert (pager.open, len(pager.pages)) == ({}, 1)


def test_what_the_pager_refuses_is_sent_again(project, target, pager, configure):
    configure(PAYMENTS)

    def open_during_and_after_an_outage():
        pager.status = 500
        project.run(MARCH_1)
        [status] = project.cli("status", "--format", "json").json["checks"]
        during, pager.status = len(pager.open), 200
        assert (status["unsent_alerts"], tick(project)) == (1, True)
        return during, len(pager.open)

    assert open_during_and_after_an_outage() == (0, 1)
    add_orders(target, MARCH_1, 1, "payments")
    assert open_during_and_after_an_outage() == (1, 0)


def test_a_test_alert_really_pages_and_leaves_nothing_open(project, pager, configure):
    outcome = project.cli("test-alert")
    assert (outcome.exit_code, pager.pages, pager.open) == (0, ["rowcall: test"], {})
    pager.status = 401
    outcome = project.cli("test-alert")
    assert (outcome.exit_code, outcome.stdout) == (3, "")


def test_the_longest_name_and_a_year_of_failed_days_fit(project, source, pager, configure):
    configure(ORDERS | {"name": "n" * 200})
    for month in range(1, 13):
        add_orders(source, f"2023-{month:02}-01", 1)
    project.run(start="2023-01-01", end="2023-12-31")
    assert len(pager.pages) == 1


@pytest.mark.parametrize("pager", [Opsgenie], indirect=True)
def test_every_responder_is_in_the_request_that_opens_the_alert(project, pager, configure):
    project.run(MARCH_2)
    [request] = pager.requests
    assert [one["username"] for one in request.json["responders"]] == ["ana", "bo"]


@only_pagerduty
def test_an_acceptance_resolves_the_alert(project, pager, configure):
    project.run(MARCH_1)
    assert project.cli("accept", "orders", MARCH_1, "--note", "test rows").exit_code == 0
    tick(project)
    assert subjects(pager.open.values()) == ["payments"]


@only_pagerduty
def test_an_alert_stays_open_for_a_check_that_left_until_it_is_forgotten(project, pager, configure):
    project.run(MARCH_1)
    configure(ORDERS)
    project.run(MARCH_1)
    assert len(pager.open) == 2
    project.cli("forget", "payments", "--note", "retired")
    tick(project)
    assert subjects(pager.open.values()) == ["orders"]


@only_pagerduty
def test_an_alert_outlives_a_rename(project, target, pager, configure):
    configure(ORDERS)
    project.run(MARCH_1)
    configure(ORDERS | {"name": "sales", "renamed_from": "orders"})
    project.run(MARCH_1)
    assert len(pager.open) == 1
    add_orders(target, MARCH_1, 1)
    project.run(MARCH_1)
    assert (pager.open, len(pager.pages)) == ({}, 1)


@only_pagerduty
def test_a_new_pager_hears_of_what_is_open_and_not_of_a_quiet_run(project, pager, configure):
    with HttpReceiver() as chat:
        configure(tables="payments", others=[chat.apprise_url])
        project.run(MARCH_2)
        project.run(MARCH_1, tables="payments", alerts=False)
        configure(others=[chat.apprise_url])
        tick(project)
        assert (subjects(pager.pages), len(chat.requests)) == (["orders"], 1)


@only_pagerduty
def test_a_warning_pages_only_if_asked_for_and_apart_from_failures(
    project, target, pager, configure
):
    configure(ORDERS)
    assert [result.verdict for result in project.run(MARCH_3)] == ["warning"]
    assert pager.pages == []
    configure(ORDERS, verdicts=["failed", "warning"])
    project.run(start=MARCH_2, end=MARCH_3)
    add_orders(target, MARCH_2, 1)
    project.run(start=MARCH_2, end=MARCH_3)
    assert [text.split()[1] for text in pager.pages] == ["FAILED", "WARNING"]
    assert [text.split()[1] for text in pager.open.values()] == ["WARNING"]


@only_pagerduty
def test_two_installations_with_the_same_names_keep_their_alerts_apart(
    project, source, new_file_database, tmp_path_factory, pager, configure
):
    other, its_target = Project(tmp_path_factory.mktemp("other")), new_file_database("sqlite")
    create_orders(its_target, {MARCH_2: 4})
    other.configure(source, its_target, ORDERS, alerts=[pager.apprise_url])
    for one in (project, other):
        one.run(MARCH_2)
    add_orders(its_target, MARCH_2, 1)
    other.run(MARCH_2)
    assert (len(pager.pages), len(pager.open)) == (2, 1)


@only_pagerduty
def test_a_pager_that_is_busy_is_tried_again_in_the_same_run(
    project, pager, configure, monkeypatch
):
    monkeypatch.setattr("rowcall.service.sending.BUSY_PAUSES", (0, 0))
    pager.first = [429, 429]
    project.run(MARCH_2)
    assert subjects(pager.pages) == ["orders"]


@only_pagerduty
def test_an_alert_is_resolved_after_an_edit_of_the_url(project, target, pager, configure):
    configure(PAYMENTS)
    project.run(MARCH_1)
    pager.apprise_url += "-rotated"
    configure(PAYMENTS)
    add_orders(target, MARCH_1, 1, "payments")
    for _ in range(2):
        project.run(MARCH_1)
    assert (pager.open, len(pager.requests)) == ({}, 2)


@only_pagerduty
def test_a_check_that_takes_a_former_name_has_an_alert_of_its_own(project, pager, configure):
    configure(ORDERS)
    project.run(MARCH_1)
    configure(ORDERS | {"name": "sales", "renamed_from": "orders"})
    project.run(MARCH_1)
    configure(ORDERS | {"name": "sales"}, PAYMENTS | {"name": "orders"})
    project.run(MARCH_1)
    tick(project)
    assert (len(pager.open), len(pager.requests)) == (2, 2)
