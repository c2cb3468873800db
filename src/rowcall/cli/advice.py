"""What `init` and `doctor` tell a person."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from rowcall.cli.terminal import say
from rowcall.export import printable, some

if TYPE_CHECKING:
    from rowcall.onboarding.doctor_checks import Finding
    from rowcall.onboarding.init import Written
    from rowcall.onboarding.table_profile import TableProfile
    from rowcall.onboarding.value_choice import ValueChoice

MOST_DETAILS = 20
MARKS = {
    "error": ("✗", "red"),
    "warning": ("!", "yellow"),
    "note": ("i", "blue"),
    "ok": ("✓", "green"),
}


def print_written(path: Path, written: "Written") -> None:
    from rowcall.onboarding.draft import password_variable
    from rowcall.onboarding.trial import GRACE_HOURS

    draft = written.draft
    whole = [profile.table for profile in draft.profiles if not profile.choices]
    keyless = [profile.table for profile in draft.profiles if not profile.key]
    say(f"Wrote {path}. Pairs of tables: {len(draft.profiles):,}.")
    for label, tables in (
        ("Counted whole, for want of an event date on both sides", whole),
        ("Keys not compared, for want of a primary key that both sides have", keyless),
        *_layouts(draft.profiles),
        *_delete_marks(draft.profiles),
        *_unpaired(written),
        ("Not checked, since they are another tool's and have no copy", written.left_out),
        ("Schemas of the source that are not checked", draft.unchecked_schemas),
    ):
        if tables:
            say(f"  {label}: {some(sorted(tables), 8)}")
    for line in _value_choices({profile.table: profile.values for profile in draft.profiles}):
        say(line)
    _print_old_rows(draft.profiles)
    if written.differences:
        say("These differ now, and will fail once that is due, unless it is mended or accepted:")
        _say_each([f"{table}: {outcome}" for table, outcome in written.differences.items()])
    if logs := _possible_logs(written):
        say(
            f"  If their repeated keys are versions in a change log, set latest_by: {some(logs, 8)}"
        )
    if written.errors:
        say("These cannot be counted, and are errors until that is mended:")
        _say_each([f"{table}: {error}" for table, error in written.errors.items()])
    _print_chains(written)
    if written.source_zone:
        say(
            "Times without a zone are read as UTC, but the source's server is in "
            f"{written.source_zone}. If they are its local times, give both sides a stored_in."
        )
    say(f"The schedule is {GRACE_HOURS:02}:00 UTC each day, when the load's grace has ended.")
    say()
    say("Next:")
    for connection, _ in draft.connections:
        variable = password_variable(connection.name)
        if connection.url.password and variable not in os.environ:
            say(f"  export {variable}=...")
    option = f" -c {path}" if path != Path("rowcall.yml") else ""
    say(f"  rowcall doctor{option}")
    say(f"  rowcall run{option}")


def _layouts(profiles: Sequence["TableProfile"]) -> Iterator[tuple[str, list[str]]]:
    makers = {profile.table: {layout.maker for layout in profile.layouts} for profile in profiles}
    for maker in sorted(set().union(*makers.values())):
        tables = [table for table in makers if maker in makers[table]]
        yield f"Laid out by {maker}; only current rows count", tables
    logs = [profile.table for profile in profiles if "latest_by" in profile.current_rows]
    yield "Every version of a row is kept, and the newest counts", logs


def _possible_logs(written: "Written") -> list[str]:
    repeating = [table for table, outcome in written.differences.items() if outcome.repeats]
    return [
        profile.table
        for profile in written.draft.profiles
        if profile.table in repeating and any(layout.versions for layout in profile.layouts)
    ]


def _delete_marks(profiles: Sequence["TableProfile"]) -> Iterator[tuple[str, list[str]]]:
    filtered = [profile.table for profile in profiles if profile.source_marks]
    yield "Only the source has a delete mark, so marked rows are left out", filtered
    compared = [profile.table for profile in profiles if profile.shares_a_mark]
    yield "Both sides have a delete mark, so marked rows are compared too", compared


def _unpaired(written: "Written") -> Iterator[tuple[str, list[str]]]:
    if written.draft.matching.is_a_mirror:
        yield (
            "Only in the source; those with rows fail until copied or excluded",
            written.only_in_source,
        )
        yield "Only in the target; these fail until excluded", written.only_in_target
    else:
        yield "Not checked, since the target has models and no copies", written.only_in_source


def _value_choices(choices: Mapping[str, "ValueChoice"]) -> Iterator[str]:
    """Says how many tables have their values compared, and why the others have not."""
    from rowcall.onboarding.value_choice import Obstacle

    tables = sorted(choices.items())
    compared = sum(not choice.obstacle for _, choice in tables)
    yield f"Tables whose values are compared: {compared:,} of {len(tables):,}."
    lists = {
        f"Not compared, since {obstacle}": [
            table for table, choice in tables if choice.obstacle is obstacle
        ]
        for obstacle in Obstacle
    }
    lists["In ignore_columns, since their types cannot be compared"] = [
        f"{table}.{ours.name} ({ours.type_name} with {theirs.type_name})"
        for table, choice in tables
        for ours, theirs in choice.incomparable
    ]
    lists["Columns that the target lacks; these fail until copied or ignored"] = [
        f"{table}.{column}" for table, choice in tables for column in choice.missing
    ]
    yield from (f"  {label}: {some(names, 8)}" for label, names in lists.items() if names)


def _print_old_rows(profiles: Sequence["TableProfile"]) -> None:
    purged = []
    surplus = []
    lacking = []
    for profile in profiles:
        found = profile.old_rows
        if found.retention:
            purged.append(f"{profile.table}: retention: {found.retention.days}d")
        if found.surplus_from:
            surplus.append(f"{profile.table}: from {found.surplus_from}")
        if found.target_starts:
            lacking.append(f"{profile.table}: since: {found.target_starts}")
    if purged:
        say("The source has purged old rows that the target keeps. If it lost them, take this out:")
        _say_each(purged)
    if surplus:
        say("The target has older rows than the source. These fail; if it purges, set retention:")
        _say_each(surplus)
    if lacking:
        say("The target lacks the source's oldest days. These fail until loaded, or until you set:")
        _say_each(lacking)


def _print_chains(written: "Written") -> None:
    chains = written.draft.chains
    if chains or written.other_sources:
        hops = sum(len(chain.stages) - 1 for chain in chains)
        say(f"Chains along dbt's lineage: {len(chains):,}, with {hops:,} hops.")
    if written.other_sources:
        say(f"  Sources that the source has no table for: {some(written.other_sources, 8)}")
    if doubts := [f"{model.name}: {model.doubt}" for chain in chains for model in chain.doubtful]:
        say("These models are not checked, and stand in the file as comments:")
        _say_each(doubts)


def _say_each(lines: Sequence[str]) -> None:
    for line in lines[:MOST_DETAILS]:
        say(f"  {line}")
    if len(lines) > MOST_DETAILS:
        say(f"  and {len(lines) - MOST_DETAILS:,} more")


def print_findings(findings: Sequence["Finding"]) -> None:
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.level, finding.finding, finding.remedy].append(finding)
    for (level, words, remedy), group in alike.items():
        mark, colour = MARKS[level]
        tables = list(dict.fromkeys(finding.table for finding in group if finding.table))
        typer.echo(f"{typer.style(mark, fg=colour)} {printable(words)}")
        detailed = [finding for finding in group if finding.detail]
        for finding in detailed[:MOST_DETAILS]:
            say(f"    {finding.table}: {finding.detail}")
        if len(detailed) > MOST_DETAILS:
            say(f"    and {len(detailed) - MOST_DETAILS:,} more; --format csv has them all")
        if tables and not detailed:
            say(f"    {some(tables, 3 if level == 'ok' else 8)}")
        if remedy:
            say(f"    → {remedy}")
    levels = Counter(level.value for level, _, _ in alike)
    say()
    say(f"Errors: {levels['error']}. Warnings: {levels['warning']}.")
