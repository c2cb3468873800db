"""Writes Markdown and JUnit's XML, in which names and details stay text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple
from xml.etree import ElementTree

from rowcall.core.model.results import Result, Verdict
from rowcall.export import printable

MARKUP = re.compile(r"[\\`*\[\]<>|~&!@$]|(?<![^\W_])_|_(?![^\W_])")
# XML has no way to write these two, which are no control characters.
NOT_IN_XML = re.compile("[\ufffe\uffff]")
Cell = str | int | None


class Section(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Outcome(StrEnum):
    """How a test ends, by the name of JUnit's element."""

    # A test that has passed keeps its words as its output.
    PASSED = "system-out"
    FAILURE = "failure"
    ERROR = "error"
    SKIPPED = "skipped"

    @classmethod
    def of(cls, verdict: Verdict | None, *, strict: bool = False) -> "Outcome":
        """Passes only what is verified. With `strict`, it fails what the exit code does."""
        if verdict is Verdict.ERROR:
            return cls.ERROR
        if verdict is Verdict.FAILED or (strict and verdict in (Verdict.PENDING, Verdict.WARNING)):
            return cls.FAILURE
        return cls.PASSED if verdict and verdict.is_settled else cls.SKIPPED


class Case(NamedTuple):
    group: str
    name: str
    outcome: Outcome
    detail: str


def result_name(result: Result) -> str:
    return f"{result.table} {result.slot} {result.segment_label}".rstrip()


def cell_text(value: Cell) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(value or "")


def markdown(title: str, paragraphs: Iterable[str], sections: Iterable[Section]) -> str:
    lines = [f"# {_in_markdown(title)}"]
    for paragraph in paragraphs:
        lines += ["", _in_markdown(paragraph)]
    for heading, headings, rows in sections:
        lines += ["", f"## {heading}", ""]
        for cells in (headings, ["---"] * len(headings), *rows):
            lines.append(f"| {' | '.join(map(_in_markdown, cells))} |")
    return "\n".join([*lines, ""])


def _in_markdown(value: Cell) -> str:
    return MARKUP.sub(r"\\\g<0>", cell_text(value))


def junit(title: str, cases: Sequence[Case], took: timedelta | None = None) -> str:
    outcomes = Counter(case.outcome for case in cases)
    suite = ElementTree.Element(
        "testsuite",
        name=_in_xml(title),
        tests=str(len(cases)),
        failures=str(outcomes[Outcome.FAILURE]),
        errors=str(outcomes[Outcome.ERROR]),
        skipped=str(outcomes[Outcome.SKIPPED]),
    )
    if took is not None:
        suite.set("time", f"{took.total_seconds():.3f}")
    for group, name, outcome, detail in cases:
        test = ElementTree.SubElement(
            suite, "testcase", classname=_in_xml(group), name=_in_xml(name)
        )
        ending = ElementTree.SubElement(test, outcome.value)
        # Some readers show only an element's text, and others only its message.
        ending.text = _in_xml(detail)
        if outcome is not Outcome.PASSED:
            ending.set("message", ending.text)
    ElementTree.indent(suite)
    document: bytes = ElementTree.tostring(suite, encoding="us-ascii", xml_declaration=True)
    return f"{document.decode()}\n"


def _in_xml(text: str) -> str:
    return NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", printable(text))
