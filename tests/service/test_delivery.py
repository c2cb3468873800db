"""An alert counts as sent only once a destination has taken it, and no mistake loses one."""

import html
import re
from base64 import b64decode
from urllib.parse import parse_qs

import pytest

from tests.support.databases import FileDatabase
from tests.support.orders import MARCH_1, MARCH_2, ORDERS, add_orders, create_orders
from tests.support.project import at
from tests.support.receivers import HttpReceiver, SmtpReceiver
from tests.support.services import Discord, Slack, standing_in
from tests.support.web import serving, words

NIGHT = at("2024-03-02 02:00")
YESTERDAY = ORDERS | {"lookback": 1}


@pytest.fixture
def switch():
    """A dead man's switch."""
    with HttpReceiver() as receiver:
        yield receiver


@pytest.fixture
def configure(project, source, target, switch):
    create_orders(source, {MARCH_1: 10})
    create_orders(target, {MARCH_1: 7})

    def write(*alerts, checks=(YESTERDAY,), **keys):
        project.configure(
            source, target, *checks, alerts=alerts, **{"heartbeat": switch.url} | keys
        )

    return write


def marked_as_sent(project):
    audit = FileDatabase("sqlite", project.folder / "rowcall.db")
    return audit.rows("SELECT cause FROM recon_event WHERE sent_at IS NOT NULL")


@pytest.mark.parametrize(
    "check", [YESTERDAY, {"tables": "*", "date_column": "created_at"}], ids=str
)
def test_a_typo_in_tables_is_told_and_loses_no_alert(
    project, chat, switch, configure, caplog, check
):
    checks = [check | {"lookback": 1}]
    configure({"url": chat.apprise_url, "tables": ["order"]}, checks=checks)
    doctor = project.cli("doctor")
    assert doctor.exit_code == 3
    assert "order under tables matches no check. Did you mean orders?" in doctor.stdout
    project.run(clock=NIGHT)
    assert "order under tables matches no check" in caplog.text
    assert "No alert destination takes the open incidents of orders" in caplog.text
    assert (chat.requests, switch.requests, marked_as_sent(project)) == ([], [], [])
    configure({"url": chat.apprise_url, "tables": ["orders"]}, checks=checks)
    for _ in range(2):
        project.run(clock=NIGHT)
    [request] = chat.requests
    assert "FAILED orders 2024-03-01" in request.json["message"]
    assert len(switch.requests) == 2


def test_a_typo_loses_no_alert_that_another_destination_took(project, chat, configure):
    with HttpReceiver() as team:
        for table in ("order", "orders", "orders"):
            configure(chat.apprise_url, {"url": team.apprise_url, "tables": table})
            project.run(clock=NIGHT)
    assert (len(chat.requests), len(team.requests)) == (1, 1)


def test_what_is_left_out_on_purpose_holds_up_no_heartbeat(project, chat, switch, configure):
    configure({"url": chat.apprise_url, "verdicts": "error"})
    project.run(clock=NIGHT)
    [status] = project.cli("status", "--format", "json").json["checks"]
    assert (len(switch.requests), status["unsent_alerts"], marked_as_sent(project)) == (1, 0, [])
    assert "No alert destination takes the failures of orders" in project.cli("doctor").stdout


def test_one_url_in_two_entries_gets_one_message(project, chat, configure):
    configure(chat.apprise_url, {"url": chat.apprise_url, "tables": "orders"})
    project.run(MARCH_1)
    assert len(chat.requests) == 1


def test_of_two_urls_in_one_value_only_the_one_that_failed_is_tried_again(project, chat, configure):
    with HttpReceiver() as team:
        configure(f"{chat.apprise_url}, {team.apprise_url}")
        team.first = [500]
        for _ in range(2):
            project.run(MARCH_1)
    assert (len(chat.requests), len(team.requests)) == (1, 1)


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirect_to_a_login_page_is_no_delivery(project, chat, switch, configure, status):
    configure(chat.apprise_url)
    chat.status = status
    project.run(clock=NIGHT)
    assert (marked_as_sent(project), switch.requests) == ([], [])
    outcome = project.cli("test-alert")
    assert (outcome.exit_code, outcome.stdout, str(status) in outcome.stderr) == (3, "", True)
    chat.status = 200
    project.run(clock=NIGHT)
    assert len(chat.requests) == 1


def test_a_warning_first_seen_without_alerts_is_announced_by_the_next_run(project, chat, configure):
    configure(chat.apprise_url)
    project.run(MARCH_2, alerts=False)
    for _ in range(2):
        project.run(MARCH_2)
    assert [request.json["title"] for request in chat.requests] == ["rowcall: 1 warning"]


@pytest.mark.parametrize(
    ("service", "options"),
    [(Discord, ""), (Slack, ""), (Slack, "?blocks=yes")],
)
@pytest.mark.parametrize("name", ["table_{}", "a_*b*_<c>&~_{}"])
def test_thirty_failures_fit_the_chat(project, configure, monkeypatch, service, options, name):
    checks = [YESTERDAY | {"name": name.format(n)} for n in range(30)]
    with standing_in(service, monkeypatch) as chat:
        configure(chat.apprise_url + options, checks=checks, public_url="https://recon.example.com")
        project.run(MARCH_1)
    [text] = chat.texts
    shown, [rest] = text.count("FAILED"), re.findall(r"And (\d+) more", text)
    assert (shown > 2, shown + int(rest)) == (True, 30)
    links = re.findall(r"https://recon.example.com/day\?(\S+)", html.unescape(text))
    named = {parse_qs(link)["check"][0] for link in links} & {check["name"] for check in checks}
    assert len(named) == shown


@pytest.mark.parametrize("name", ["orders", "größe & co_1"])
def test_the_link_in_a_mail_opens_the_failed_day(project, configure, name):
    with SmtpReceiver() as mailbox:
        public_url, checks = "https://recon.example.com", [YESTERDAY | {"name": name}]
        configure(mailbox.apprise_url, checks=checks, public_url=public_url)
        mailbox.reply = "451 Try again later"
        project.run(MARCH_1)
        assert marked_as_sent(project) == []
        mailbox.reply = "250 OK"
        project.run(MARCH_1)
    [mail] = mailbox.messages
    [path] = re.findall(rf"{public_url}(\S+)", mail.get_body(["plain"]).get_content())
    with serving(project) as site:
        page = words(site.get(path))
    assert name in page
    assert "3 short" in page


@pytest.mark.parametrize("password", ["pä€ss", "[secret]", "a@b", "50%25"])
def test_the_heartbeats_password_may_hold_any_character(
    project, target, switch, configure, password
):
    configure(heartbeat=f"http://recon:{password}@{switch.address}/beat")
    add_orders(target, MARCH_1, 3)
    project.run(clock=NIGHT)
    [request] = switch.requests
    login = b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode()
    assert login == f"recon:{password.replace('%25', '%')}"


def test_one_bad_address_makes_nobody_else_get_the_mail_twice(project, configure):
    with SmtpReceiver() as mailbox:
        configure(mailbox.apprise_url.replace("to=", "to=ana@example.com,"))
        for mailbox.unknown in (["ana@example.com"], ["ana@example.com"], [], []):
            project.run(MARCH_1)
    assert [mail["To"] for mail in mailbox.messages] == ["team@example.com", "ana@example.com"]
