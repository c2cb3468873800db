"""An explanation for a person to read."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import typer

from rowcall.cli.options import complain
from rowcall.cli.terminal import count_bar, print_columns, say
from rowcall.export import Record, printable, signed

if TYPE_CHECKING:
    from rowcall.actions.explanation import Explanation, Finding, Kind


def print_explanation(found: "Explanation") -> None:
    until = f" to {found.last_date}" if found.last_date else ""
    subject = f"{found.table} {found.business_date or found.scope}{until}"
    if found.source is not None and found.target is not None:
        delta = signed(found.target - found.source)
        say(f"{subject}: source {found.source:,}, target {found.target:,} ({delta})")
    _print_hours(found)
    _print_days(found)
    for kind, keys in found.findings.items():
        if keys.count:
            print_keys(kind, found)
    for words in filter(None, [found.agreement, found.note]):
        say()
        say(words)


def _print_hours(found: "Explanation") -> None:
    differing = found.differing_hours
    if not differing:
        return
    largest = max(max(hour.source, hour.target) for hour in differing)
    say()
    print_columns(
        ("hour", "source", "target", ">delta", ""),
        (
            [
                f"{hour.start:%H:%M %Z}",
                hour.source,
                hour.target,
                signed(hour.target - hour.source),
                count_bar(hour.source, hour.target, largest),
            ]
            for hour in differing
        ),
    )
    if agreeing := len(found.hours) - len(differing):
        say(f"The other {agreeing} hours have equal counts.")


def _print_days(found: "Explanation") -> None:
    if not found.differing_days:
        return
    kinds = [kind for kind, keys in found.findings.items() if keys.count]
    say()
    print_columns(
        ("date", "source", "target", *kinds),
        (
            [str(day.business_date), day.source, day.target, *(day.keys[kind] for kind in kinds)]
            for day in found.differing_days
        ),
    )


def print_keys(
    kind: "Kind", found: "Explanation", title: str = "", for_the_rest: str = "--all gives every one"
) -> None:
    keys = found.findings[kind]
    names = ", ".join(found.key)
    say()
    at_least = "at least " if found.partial else ""
    typer.secho(f"{printable(title)}{kind.heading}: {at_least}{keys.count:,}", bold=True)
    if kind == "changed":
        for column, rows, how in found.columns:
            say(f"  {column}: {how} in {rows:,}")
        _print_changes(names, keys.listed)
    elif kind == "moved":
        moves = ([f"  {_key(move)}", str(move.slot), str(move.in_target)] for move in keys.listed)
        print_columns((f"  {names}", "source", "target"), moves)
    elif keys.listed:
        say(f"  {names}: {', '.join(map(_key, keys.listed))}")
    if keys.unlisted:
        say(f"  And {keys.unlisted:,} more; {for_the_rest}.")
    if keys.sql:
        say(f"  To see these rows, in the {('source', 'target')[kind.side]}:")
        for line in keys.sql.split("\n"):
            say(f"    {line}")


def _print_changes(names: str, listed: Sequence["Finding"]) -> None:
    if listed:
        say()
        print_columns(
            (f"  {names}", "column", "source", "target"),
            (
                ["" if number else f"  {_key(finding)}", cell.column, *map(_value, cell.excerpts)]
                for finding in listed
                for number, cell in enumerate(finding.values)
            ),
        )


def _key(finding: "Finding") -> str:
    return finding.key_in_words if len(finding.key) == 1 else f"({finding.key_in_words})"


def _value(value: object) -> str:
    """Quotes what could pass for something else: empty text, the word NULL, and outer spaces."""
    if value is None:
        return "NULL"
    text = str(value)
    is_unclear = text in ("", "NULL") or text != text.strip()
    return f"'{text}'" if is_unclear else text


def listed_keys(found: "Explanation") -> Iterator[Record]:
    """Gives the keys up to the limit. A list that is cut ends in a record that says so."""
    for kind, keys in found.findings.items():
        yield from ({"kind": kind, "key": finding.plain_key} for finding in keys.listed)
    for kind, keys in found.findings.items():
        if keys.unlisted:
            words = f"Left out: {keys.unlisted:,} more of the {kind} keys; --all gives every one."
            complain(words)
            yield {"kind": "cut", "key": words}
