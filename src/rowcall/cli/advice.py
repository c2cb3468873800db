"""What `init` and `doctor` tell a person."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from rowcall.cli.terminal import say
from rowcall.export import printable, some

if TYPE_CHECKING:
    from rowcall.onboarding.doctor_checks import Finding
    from rowcall.onboarding.init import Written

MOST_DETAILS = 20
MARKS = {
    "error": ("✗", "red"),
    "warning": ("!", "yellow"),
    "note": ("i", "blue"),
    "ok": ("✓", "green"),
}


def print_written(path: Path, written: "Written") -> None:
    from rowcall.onboarding.draft import password_variable
    from rowcall.onboarding.value_choice import describe

    draft = written.draft
    whole = [one.table for one in draft.profiles if not one.choices]
    keyless = [one.table for one in draft.profiles if not one.has_primary_key]
    say(f"Wrote {path}. Pairs of tables: {len(draft.profiles):,}.")
    for label, tables in (
        ("Counted whole, for want of an event date on both sides", whole),
        ("Keys not compared, for want of a primary key that both sides have", keyless),
        ("Only in the source; these fail until copied or excluded", written.only_in_source),
        ("Only in the target; these fail until excluded", written.only_in_target),
    ):
        if tables:
            say(f"  {label}: {some(sorted(tables), 8)}")
    for line in describe({one.table: one.values for one in draft.profiles}):
        say(line)
    say()
    say("Next:")
    for connection, _ in draft.connections:
        variable = password_variable(connection.name)
        if connection.url.password and variable not in os.environ:
            say(f"  export {variable}=...")
    option = f" -c {path}" if path != Path("rowcall.yml") else ""
    say(f"  rowcall doctor{option}")
    say(f"  rowcall run{option}")


def print_findings(findings: Sequence["Finding"]) -> None:
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.level, finding.finding, finding.remedy].append(finding)
    for (level, words, remedy), group in alike.items():
        mark, colour = MARKS[level]
        tables = list(dict.fromkeys(one.table for one in group if one.table))
        typer.echo(f"{typer.style(mark, fg=colour)} {printable(words)}")
        detailed = [one for one in group if one.detail]
        for one in detailed[:MOST_DETAILS]:
            say(f"    {one.table}: {one.detail}")
        if len(detailed) > MOST_DETAILS:
            say(f"    and {len(detailed) - MOST_DETAILS:,} more; --format csv has them all")
        if tables and not detailed:
            say(f"    {some(tables, 3 if level == 'ok' else 8)}")
        if remedy:
            say(f"    → {remedy}")
    levels = Counter(level.value for level, _, _ in alike)
    say()
    say(f"Errors: {levels['error']}. Warnings: {levels['warning']}.")
