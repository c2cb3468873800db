"""`run` and `status` as Markdown and JUnit, read back by common readers."""

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, create_orders

HOSTILE = "<b>&amp; *x* | [a](http://b) `c` ]]> é\uffff"


def suite_of(outcome):
    [suite] = JUnitXml.fromstring(outcome.stdout.encode())
    return suite


def endings(outcome):
    return {
        case.name: "".join(type(result).__name__ for result in case.result) or "passed"
        for case in suite_of(outcome)
    }


def texts_in(markdown):
    """The text of each heading, paragraph and cell, none of which may have any markup."""
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    parts = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for own in parts for part in own} == {"text"}
    return ["".join(part.content for part in own) for own in parts]


@pytest.fixture
def four_checks(project, source, target):
    for side in (source, target):
        create_orders(side, {MARCH_1: 3, MARCH_2: 3}, "good")
    create_orders(source, {MARCH_1: 3, MARCH_2: 3})
    create_orders(target, {MARCH_1: 2, MARCH_2: 3})
    project.configure(
        source,
        target,
        ORDERS | {"table": "good"},
        ORDERS | {"name": "short"},
        ORDERS | {"name": "late", "grace": "36500d"},
        ORDERS | {"name": "broken", "where": "no_such = 1"},
    )


@pytest.mark.usefixtures("four_checks")
@pytest.mark.parametrize(("options", "late"), [([], "Skipped"), (["--strict"], "Failure")])
def test_only_what_is_verified_passes(project, options, late):
    expected = {"good": "passed", "short": "Failure", "late": late, "broken": "Error"}
    for command in (["run", "--date"], ["status", "--require"]):
        outcome = project.cli(*command, MARCH_1, "--format", "junit", *options)
        assert outcome.exit_code == 3
        assert endings(outcome) == {f"{name} {MARCH_1}": end for name, end in expected.items()}
        suite = suite_of(outcome)
        assert (suite.tests, suite.errors, suite.failures + suite.skipped) == (4, 1, 2)


@pytest.mark.usefixtures("four_checks")
def test_a_status_passes_no_check_that_is_behind_or_that_closes_the_gate(project):
    def status(*options):
        return endings(project.cli("status", "good", "short", "--format", "junit", *options))

    assert status() == {"good": "Skipped", "short": "Skipped"}
    project.run(start=MARCH_1, end=MARCH_2)
    assert status() == {"good": "Skipped", "short": "Failure"}
    assert list(status("--require", MARCH_2).values()) == ["passed", "Failure"]
    assert list(status("--require", MARCH_2, "--day-only").values()) == ["passed", "passed"]
    assert list(status("--require", MARCH_3).values()) == ["Skipped", "Failure"]


def test_what_was_counted_elsewhere_does_not_pass(project, source, target, new_file_database):
    for side in (source, target):
        create_orders(side, {MARCH_1: 3})
    project.configure(source, target, ORDERS)
    project.run(MARCH_1)
    project.configure(source, new_file_database("sqlite"), ORDERS)
    run = "run", "--date", MARCH_1, "--format"
    assert endings(project.cli(*run, "junit")) == {"rowcall run": "Error"}
    assert "nothing is counted there" in project.cli(*run, "markdown").stdout
    gate = project.cli("status", "--require", MARCH_1, "--format", "junit")
    assert endings(gate) == {f"orders {MARCH_1}": "Skipped"}


def test_a_good_hop_after_a_broken_one_is_no_green_report(project, source, target):
    create_orders(source, {MARCH_1: 3})
    for table in ("raw", "mart"):
        create_orders(target, {MARCH_1: 2}, table)
    stages = [{"name": "shop", "connection": "source"}]
    stages += [{"name": name, "connection": "target", "table": name} for name in ("raw", "mart")]
    project.configure(source, target, ORDERS | {"stages": stages})
    project.run(MARCH_1)
    outcome = project.cli("run", "orders/mart", "--date", MARCH_1, "--format", "junit")
    assert endings(outcome) == {f"orders/mart {MARCH_1}": "passed", "rowcall run": "Error"}


def test_names_and_details_stay_text(project, source, target):
    source.create("orders", {"region": "text"}, [f"{HOSTILE}\x1b\n# x"])
    target.create("orders", {"region": "text"})
    name = HOSTILE.removesuffix("\uffff").replace("/", "")
    project.configure(source, target, {"name": name, "table": "orders", "by": "region"})
    for command in ("run", "status"):
        [case] = suite_of(project.cli(command, "--format", "junit"))
        assert case.classname == name
        assert name in texts_in(project.cli(command, "--format", "markdown").stdout)


def test_a_column_whose_name_xml_cannot_hold_leaves_it_readable(project, source, target):
    for side in (source, target):
        side.create("orders", {HOSTILE: "text"})
    project.configure(source, target, ORDERS)
    [case] = suite_of(project.cli("run", "--date", MARCH_1, "--format", "junit"))
    assert HOSTILE.removesuffix("\uffff") in case.result[0].message


@pytest.mark.usefixtures("four_checks")
def test_markdown_has_the_problems_first_and_the_answer_of_the_gate(project):
    texts = texts_in(project.cli("run", "--date", MARCH_1, "--format", "markdown").stdout)
    names = [text for text in texts if text in ("good", "short", "late", "broken")]
    assert names == ["broken", "short", "late", "good"]
    assert "1 short: the source has 3 and the target 2." in texts
    for name, answer in (("good", "open"), ("short", "closed")):
        gate = project.cli("status", name, "--require", MARCH_1, "--format", "markdown")
        assert texts_in(gate.stdout)[0] == f"rowcall status: the gate for {MARCH_1} is {answer}"


@pytest.mark.usefixtures("four_checks")
def test_a_dry_run_has_no_such_report(project):
    outcome = project.cli("run", "--dry-run", "--format", "junit")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
