"""Who may ask, and that text from data stays text."""

import csv
import io
import socket
import time
from contextlib import closing

import pytest
from itsdangerous import TimestampSigner

from rowcall.config import load_config
from rowcall.web.guard import access_token
from tests.support.orders import MARCH_2, MARCH_3, ORDERS
from tests.support.receivers import HttpReceiver
from tests.support.web import MARCH_4, serve_fixture, short_day_fixture, words  # noqa: F401

SECRET = "correct horse"
BEARER = {"Authorization": f"Bearer {SECRET}"}
PUBLIC = "https://recon.example.com/rowcall"
ODD = '=1+1 <b id="x">&amp;\x1b[31m\u202e @everyone'
SHOWN = '=1+1 <b id="x">&amp;\\x1b[31m\\u202e @everyone'

needs_results = pytest.mark.usefixtures("short_day")


def log_in(site, token=SECRET, **options):
    return site.post("/login", data={"token": token}, allow_redirects=False, **options)


@needs_results
def test_with_a_token_only_health_and_login_are_open(serve):
    site = serve(token=SECRET, scheduler=True)
    paths = "/", "/check?name=orders", "/check.csv?name=orders", "/api/results", "/metrics"
    for path in (*paths, "/openapi.json"):
        for offered in (None, "Bearer wrong", "Bearer", "Bearer é", f"Basic {SECRET}"):
            refused = site.get(path, headers={"Authorization": offered})
            assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert MARCH_2 not in refused.text
        assert site.get(path, headers=BEARER).status_code == 200
    for path in ("/api/runs", "/api/loads", "/api/acceptances", "/rerun", "/explain", "/accept"):
        assert site.post(path).status_code == 401
    assert [site.get(path).status_code for path in ("/healthz", "/login")] == [200, 200]


@needs_results
def test_the_login_cookie_admits_until_logout_and_does_not_hold_the_token(serve):
    site = serve(token=SECRET)
    assert "That is not the token" in words(site.post("/login", data={"token": "wrong"}))
    assert not site.cookies
    answer = site.post("/login", data={"token": SECRET, "back": "check?name=orders"})
    assert (answer.status_code, answer.url) == (200, f"{site.url}/check?name=orders")
    cookie, *flags = answer.history[0].headers["Set-Cookie"].lower().split("; ")
    assert set(flags) == {"httponly", "samesite=lax", f"max-age={30 * 86400}"}
    assert "horse" not in cookie
    site.post("/logout")
    assert site.get("/api/status").status_code == 401


@needs_results
def test_a_cookie_that_is_old_changed_or_of_another_token_is_refused(serve, monkeypatch):
    site = serve(token=SECRET)
    (name,) = log_in(site).cookies.keys()

    def cookie_from(days_ago):
        with monkeypatch.context() as patch:
            then = int(time.time() - days_ago * 86400)
            patch.setattr(TimestampSigner, "get_timestamp", lambda _: then)
            return log_in(site).cookies[name]

    def status(cookie):
        return site.get("/api/status", headers={"Cookie": f"{name}={cookie}"}).status_code

    good, (foreign,) = cookie_from(29.9), log_in(serve(token="other"), "other").cookies.values()
    bad = cookie_from(30.1), f"9{good}", good.partition(".")[0], foreign, "x.é", ".", "a.zzzzzzzz.b"
    assert status(good) == 200
    assert [status(cookie) for cookie in bad] == [401] * len(bad)


@needs_results
def test_only_the_token_renews_the_cookie(serve):
    site = serve(token=SECRET)
    log_in(site)
    answers = site.get("/"), site.get("/login"), log_in(site, "wrong"), log_in(site)
    assert ["Set-Cookie" in answer.headers for answer in answers] == [False, False, False, True]


@needs_results
def test_the_cookie_is_secure_after_a_login_over_https(serve):
    site = serve(token=SECRET)
    for headers, is_secure in [
        ({"Origin": site.url}, False),
        ({"X-Forwarded-Proto": "https"}, True),
        ({"Host": "recon.example.com", "Origin": "https://recon.example.com"}, True),
    ]:
        flags = log_in(site, headers=headers).headers["Set-Cookie"].lower().split("; ")
        assert ("secure" in flags) == is_secure


@needs_results
def test_without_a_token_login_and_logout_set_no_cookie(serve):
    site = serve()
    assert (log_in(site, "").status_code, site.post("/logout").status_code) == (401, 200)
    assert not site.cookies


@needs_results
def test_login_never_leads_to_another_site(serve):
    site = serve(token=SECRET)
    for back in ("//example.com/?", "https://example.com/?", "\\example.com?", "a?\r\nX: y", "..?"):
        answer = site.post("/login", data={"token": SECRET, "back": back}, allow_redirects=False)
        assert answer.headers["Location"] == "./"


@needs_results
def test_a_trailing_slash_leads_to_the_path_without_it(serve):
    site = serve()
    for path in ("/report", "/api/status", "/check?name=orders"):
        page, mark, query = path.partition("?")
        answer = site.get(f"{page}/{mark}{query}")
        assert (answer.status_code, answer.url) == (200, site.url + path)
    assert site.get("//example.com/").url == f"{site.url}/example.com"


def test_instances_behind_one_public_url_share_a_login(project, source, target, serve):
    project.configure(source, target, ORDERS, public_url=PUBLIC)
    cookies = log_in(serve(token=SECRET)).cookies
    assert serve(token=SECRET).get("/api/status", cookies=cookies).status_code == 200


def test_another_public_url_ends_a_login_under_any_cookie_name(project, source, target, serve):
    project.configure(source, target, ORDERS, public_url=PUBLIC)
    (old,) = log_in(serve(token=SECRET)).cookies.values()
    project.configure(source, target, ORDERS, public_url=f"{PUBLIC}/moved")
    site = serve(token=SECRET)
    (name,) = log_in(site).cookies.keys()
    assert site.get("/api/status", headers={"Cookie": f"{name}={old}"}).status_code == 401


def test_without_a_token_only_our_own_host_names_are_answered(project, source, target, serve):
    project.configure(source, target, ORDERS, public_url=PUBLIC, proxy_signs_in=True)
    site = serve()
    own = "localhost:1", "127.0.0.1", "[::1]:8787", "recon.example.com"
    foreign = "example.com", "localhost.example.com", "127.0.0.1.example.com:80"
    answers = [site.get("/api/status", headers={"Host": host}) for host in own + foreign]
    assert [answer.status_code for answer in answers] == [200] * 4 + [403] * 3
    refused = project.cli("serve", "--host", "0.0.0.0")
    assert refused.exit_code == 2
    assert "ROWCALL_TOKEN" in refused.stderr


def test_a_public_url_needs_a_token_or_a_proxy_that_signs_in(project, source, target, monkeypatch):
    def token_with(**keys):
        project.configure(source, target, ORDERS, **keys)
        return access_token(load_config(project.path), "127.0.0.1")

    assert token_with(public_url=PUBLIC, proxy_signs_in=True) is None
    assert token_with(public_url="http://localhost:8787") is None
    project.configure(source, target, ORDERS, public_url=PUBLIC)
    refused = project.cli("serve", "--port", "0")
    assert refused.exit_code == 2
    assert "ROWCALL_TOKEN" in refused.stderr and "proxy_signs_in" in refused.stderr
    monkeypatch.setenv("ROWCALL_TOKEN", SECRET)
    assert token_with(public_url=PUBLIC) == SECRET


@pytest.mark.parametrize("signs_in", [False, True])
def test_without_a_token_a_proxy_must_sign_people_in(project, source, target, serve, signs_in):
    project.configure(source, target, ORDERS, proxy_signs_in=signs_in)
    site = serve(scheduler=True)
    for name in ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via"):
        answer = site.get("/api/status", headers={name: "x"})
        assert answer.status_code == (200 if signs_in else 403)
        assert signs_in or "proxy_signs_in" in answer.json()["detail"]
        assert site.get("/healthz", headers={name: "x"}).status_code == 200


def test_a_proxy_that_signs_in_does_not_replace_a_token_that_is_set(project, source, target, serve):
    project.configure(source, target, ORDERS, public_url=PUBLIC, proxy_signs_in=True)
    assert serve(token=SECRET).get("/api/status").status_code == 401


@pytest.mark.parametrize("token", [None, SECRET])
def test_a_post_from_a_foreign_origin_is_refused(project, source, target, serve, token):
    project.configure(source, target, ORDERS, public_url=PUBLIC, proxy_signs_in=not token)
    site, load = serve(token=token), {"table": "t", "date": MARCH_2, "rows_in": 1, "rows_out": 1}
    for origin in ("https://example.com", "null", "http://127.0.0.1:1", ""):
        for path in ("/api/loads", "/rerun", "/login"):
            assert (
                site.post(path, json=load, headers=BEARER | {"Origin": origin}).status_code == 403
            )
    for relation in ("cross-site", "same-site"):
        headers = BEARER | {"Origin": "http://recon.example.com", "Sec-Fetch-Site": relation}
        assert site.post("/api/loads", json=load, headers=headers).status_code == 403
    for origin in (site.url, "https://recon.example.com", None):
        headers = BEARER | {"Origin": origin}
        assert site.post("/api/loads", json=load, headers=headers).status_code == 201


@needs_results
def test_a_large_body_is_refused_before_it_has_all_been_sent(serve):
    site, as_json = serve(), {"Content-Type": "application/json"}
    assert site.post("/api/loads", data="{}".ljust(65_536), headers=as_json).status_code == 422
    for header, start in [
        (("Content-Length", "65537"), b""),
        (("Transfer-Encoding", "chunked"), (b"8001\r\n" + b" " * 0x8001 + b"\r\n") * 2),
    ]:
        with closing(site.raw()) as connection:
            connection.putrequest("POST", "/api/loads")
            connection.putheader(*header)
            connection.endheaders(start)
            assert connection.getresponse().status == 413


@needs_results
def test_a_request_whose_body_never_arrives_starts_no_run(serve):
    site = serve()
    with socket.create_connection(("127.0.0.1", site.port)) as client:
        client.sendall(b"POST /api/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 30\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""
    assert site.finished(site.post("/api/runs"))["run_id"] == 2
    assert site.get("/api/runs/3").status_code == 404


def test_names_segments_notes_and_errors_stay_text_everywhere(project, source, target, serve):
    name = '=<b id="x">&amp; @everyone'
    for side, rows in ((source, 2), (target, 1)):
        columns = {"created_at": "date", "region": "text"}
        side.create("orders", columns, [(MARCH_2, ODD), (MARCH_3, ODD)] * rows)
    odd = ORDERS | {"name": name, "by": ["region"], "key": "region", "lookback": 2}
    broken = {"table": "orders", "name": "broken", "where": '[<b id="x">\x1b] = 1'}
    with HttpReceiver() as chat:
        project.configure(source, target, odd, broken, alerts=[{"url": chat.apprise_url}])
        project.run(clock=MARCH_4)
    site, day = serve(), {"check": name, "day": MARCH_2}
    load = {"table": name, "date": MARCH_2, "rows_in": 2, "rows_out": 1, "reasons": {name: 1}}
    assert site.post("/api/loads", json=load).status_code == 201
    assert f"accepted by {SHOWN}: {SHOWN}" in words(
        site.post("/accept", data=day | {"note": ODD, "by": ODD})
    )
    job = site.finished(site.post("/api/explanations", json={"table": name, "date": MARCH_2}))
    for path, parameters in [
        ("/", {}),
        ("/check", {"name": name}),
        ("/check", {"name": "broken"}),
        ("/check", {"name": ODD}),
        ("/day", day),
        ("/day", {"check": "broken", "day": "total"}),
        ("/explanation", {"id": job["url"].rpartition("/")[2]}),
        ("/incidents", {}),
        ("/incidents", {"past": "true"}),
        ("/incidents", {"past": "true", "of": name}),
        ("/incidents", {"accepted": "true"}),
        ("/unaccept", day | {"note": ODD}),
        ("/report", {}),
    ]:
        page = site.get(path, params=parameters)
        assert '<b id="x">' in words(page), path
        assert not any(raw in page.text for raw in ("<b id", "\x1b", "\u202e")), path
    assert "<b id" not in site.get("/", params={"q": ODD, "show": ODD}).text

    period = "--from", MARCH_2, "--to", MARCH_3
    (alert,) = [request.json["message"] for request in chat.requests]
    commands = ("history", *period), ("loads", *period), ("incidents", "--all"), ("status",)
    for text in (alert, *(project.cli(*command).stdout for command in commands)):
        assert "everyone" in text
        assert "\x1b" not in text and "\u202e" not in text
    assert "@everyone" not in alert
    download = site.get("/check.csv", params={"name": name}).content.decode("utf-8-sig")
    for text in (download, project.cli("history", name, *period, "--format", "csv").stdout):
        rows = list(csv.DictReader(io.StringIO(text)))
        assert [(row["table"], row["delta"]) for row in rows] == [
            (f"'{name}", delta) for delta in ("-1", "-1")
        ]
        assert "\x1b" not in text


@needs_results
def test_an_alert_links_to_the_page_of_its_day(project, source, target, serve):
    check = ORDERS | {"name": "eu/orders & more", "lookback": 3}
    with HttpReceiver() as chat:
        alerts = [{"url": chat.apprise_url}]
        project.configure(source, target, check, alerts=alerts, public_url=f"{PUBLIC}/")
        project.run(clock=MARCH_4)
    page = f"/day?check=eu%2Forders+%26+more&day={MARCH_2}"
    assert PUBLIC + page in chat.requests[0].json["message"].splitlines()
    assert "Failed: rows are missing" in serve().words(page)
