"""The stated limits: the last value within each is taken, and the first beyond it is refused."""

import pytest

from rowcall.config import load_config
from tests.support.orders import MARCH_1, ORDERS, create_orders

SMALLEST = """\
connections:
  source: {url: "sqlite:///shop.db"}
  target: sqlite:///warehouse.db
checks:
  - table: orders
"""
WRITTEN_OUT = "with its aliases written out"


def refusal(project, *command):
    outcome = project.cli(*command)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert not (project.folder / "rowcall.db").exists()
    return outcome.stderr


def many(item, times):
    return f"[{', '.join([item] * times)}]"


def test_a_file_may_have_a_million_bytes(project):
    project.path.write_bytes(f"{SMALLEST}#".ljust(1_000_000, "-").encode())
    assert len(load_config(project.path).entries) == 1
    project.path.write_bytes(f"{SMALLEST}#".ljust(1_000_001, "-").encode())
    assert "rowcall.yml:1: the file is over the limit of 1,000,000 bytes" in refusal(project, "run")


KEYS = ", ".join(f"k{n}: x" for n in range(500))
TOO_MUCH = {
    "aliases of aliases": "a0: &a0 [x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} {many(f'*a{n}', 9)}\n" for n in range(12)),
    "a list in itself": "a: &a [*a, *a]",
    "a mapping in itself": "a: &a {b: *a}",
    "a mapping merged into itself": "a: &a {<<: *a}",
    "a long text many times": f"a: &a {'x' * 20_000}\nb: {many('*a', 1000)}",
    "merges of nothing": f"a: &a {{}}\nb: &b {{<<: {many('*a', 500)}}}\nc: {many('*b', 500)}",
    "merges that are overridden": f"a: &a {{{KEYS}}}\nb: &b {{<<: *a, {KEYS}}}\n"
    f"c: {many('*b', 300)}",
    "a chain of merges": "a: {<<: [&a0 {k: x}, "
    + ", ".join(f"&a{n + 1} {{<<: *a{n}}}" for n in range(1100))
    + "]}\nb: *a1100",
    "21 levels": f"a: {'[' * 21}{']' * 21}",
}


@pytest.mark.parametrize("text", TOO_MUCH.values(), ids=TOO_MUCH)
def test_a_small_file_that_unfolds_into_too_much_is_refused(project, text):
    project.write(f"{SMALLEST}{text}\n")
    message = refusal(project, "run")
    assert "rowcall.yml:" in message
    assert "is over the limit of" in message
    assert WRITTEN_OUT in message


def test_nesting_too_deep_for_the_parser_is_refused(project):
    project.write(f"{SMALLEST}a:\n{'- ' * 2000}x\n")
    assert "nested over 20 deep" in refusal(project, "run")


def test_a_thousand_checks_may_share_their_keys_through_an_alias(project):
    shared = "    <<: &shared {date_column: [a, b], by: [c, d], tolerance: [5 rows, 1%]}\n"
    checks = "".join(f"  - {{<<: *shared, table: t{n}}}\n" for n in range(999))
    project.write(SMALLEST + shared + checks)
    entries = load_config(project.path).entries
    assert [tuple(entry.source.by) for entry in entries] == [("c", "d")] * 1000


def test_of_merged_keys_the_own_one_wins_and_then_the_first(project):
    project.write(
        SMALLEST.replace("checks", "x-a: &a {name: a, by: a}\nx-b: &b {by: b, sums: b}\nchecks")
        + "    <<: [*a, *b]\n    name: own\n"
    )
    [check] = load_config(project.path).entries
    assert (check.name, *check.source.by, *check.source.sums) == ("own", "a", "b")


@pytest.mark.parametrize(
    ("line", "most", "too_much", "named"),
    [
        ("    lookback: {}", 3660, 3661, "3660"),
        ("    sweep: {}d", 3660, 3661, "3660"),
        ("    name: {}", "n" * 200, "n" * 201, "200"),
        ("project: {}", "p" * 200, "p" * 201, "200"),
    ],
    ids=["lookback", "sweep", "name", "project"],
)
def test_a_key_has_a_limit(project, line, most, too_much, named):
    dated = f"{SMALLEST}    date_column: created_at\n"
    project.write(dated + line.format(most))
    load_config(project.path)
    project.write(dated + line.format(too_much))
    place, _, problem = refusal(project, "run").partition("rowcall.yml:7:")
    assert named in problem, place


@pytest.mark.parametrize(
    ("key", "most", "too_much"), [("timeout", "24h", "1441m"), ("max_queries", "64", "65")]
)
def test_a_connections_key_has_a_limit(project, key, most, too_much):
    project.write(SMALLEST.replace("}", f", {key}: {most}}}"))
    load_config(project.path)
    project.write(SMALLEST.replace("}", f", {key}: {too_much}}}"))
    place, _, problem = refusal(project, "run").partition("rowcall.yml:2:")
    assert key in problem and most in problem, place


@pytest.fixture
def orders(project, source, target):
    for side in (source, target):
        create_orders(side, {MARCH_1: 1})
    project.configure(source, target, ORDERS | {"allow_empty": True})


@pytest.mark.usefixtures("orders")
def test_a_run_may_count_3660_days(project):
    assert len(project.run(start="2014-02-23", end=MARCH_1)) == 3660


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize(
    "command", ["run", "run --dry-run", "history", "report", "loads", "accept orders --note known"]
)
def test_a_longer_range_is_refused(project, command):
    outcome = project.cli(*command.split(), "--from", "2014-02-22", "--to", MARCH_1)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "over the limit of 3,660 days" in outcome.stderr


@pytest.mark.usefixtures("orders")
def test_explain_lists_at_most_ten_thousand_keys(project):
    assert project.cli("explain", "orders", MARCH_1, "--limit", 10_000).exit_code != 2
    assert "10000" in refusal(project, "explain", "orders", MARCH_1, "--limit", 10_001)
