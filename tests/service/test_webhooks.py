"""A JSON webhook gets each event as fields."""

import json

import pytest

from tests.support.copies import COMPARED, DAYS, LATER, NIGHT, SECRET, create_copies
from tests.support.servers import free_port

FAULT = "UPDATE orders SET status = NULL, note = substr(note, 1, 9) WHERE id IN (50, 51)"


@pytest.fixture(autouse=True)
def copies(project, source, target, chat):
    create_copies(source, target)
    alerts = [f"{chat.apprise_url}?:team=data"]
    project.configure(source, target, COMPARED, alerts=alerts, public_url="http://localhost")


def test_a_failure_and_its_recovery(project, target, chat):
    target.execute(FAULT)
    project.run(clock=NIGHT)
    target.execute(f"UPDATE orders SET status = 'paid', note = '{SECRET}'")
    project.run(clock=LATER)
    failure, recovery = (request.json for request in chat.requests)
    assert (failure["title"], failure["team"]) == ("rowcall: 1 failed", "data")
    [event] = failure["events"]
    columns = {own["column"]: (own["rows"], own["how"]) for own in event.pop("columns")}
    assert columns == {"status": (2, "nulled"), "note": (2, "truncated")}
    assert event == {
        "check": "orders",
        "connection": None,
        "scope": "day",
        "date": DAYS[-1],
        "verdict": "failed",
        "cause": "values_differ",
        "source": 10,
        "target": 10,
        "link": f"http://localhost/day?check=orders&day={DAYS[-1]}",
    }
    assert recovery["events"] == [event | {"verdict": "recovered", "columns": []}]
    assert SECRET[:9] not in json.dumps(failure)


def test_an_outage_names_its_connection(project, source, chat):
    down = f"postgresql://recon@127.0.0.1:{free_port()}/dwh"
    project.configure(source, down, COMPARED, alerts=[chat.apprise_url])
    project.run(DAYS[0])
    [event] = chat.requests[0].json["events"]
    assert (event["check"], event["connection"], event["verdict"]) == (None, "target", "error")


def test_of_too_many_events_the_worst_are_sent(project, target, chat, monkeypatch):
    monkeypatch.setattr("rowcall.service.webhooks.MOST_EVENTS", 1)
    target.execute("DELETE FROM orders WHERE id IN (10, 20, 21, 30)")
    project.run(clock=NIGHT)
    sent = chat.requests[0].json
    assert ([event["date"] for event in sent["events"]], sent["events_left_out"]) == ([DAYS[1]], 2)


def test_a_test_has_the_same_keys(project, chat):
    project.cli("test-alert")
    assert (chat.requests[0].json["project"], chat.requests[0].json["events"]) == ("default", [])
