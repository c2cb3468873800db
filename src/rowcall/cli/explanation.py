"""An explanation for a person to read."""

from typing import TYPE_CHECKING

import typer

from rowcall.cli.terminal import count_bar, print_columns, say
from rowcall.export import signed

if TYPE_CHECKING:
    from rowcall.actions.explanation import Explanation, Keys

HEADINGS = {
    "missing": ("Missing from the target", "source"),
    "extra": ("Only in the target", "target"),
    "duplicated": ("Repeated in the target", "target"),
}


def print_explanation(found: "Explanation") -> None:
    subject = f"{found.table} {found.business_date or found.scope}"
    if found.source is not None and found.target is not None:
        delta = signed(found.target - found.source)
        say(f"{subject}: source {found.source:,}, target {found.target:,} ({delta})")
    _print_hours(found)
    for name, keys in found.findings.items():
        if keys.count:
            _print_keys(*HEADINGS[name], keys, found)
    if not found.partial and all(keys.count == 0 for keys in found.findings.values()):
        say()
        say(f"Both sides have the same keys ({', '.join(found.key)}).")
    if found.note:
        say()
        say(found.note)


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
                f"{h.start:%H:%M %Z}",
                h.source,
                h.target,
                signed(h.target - h.source),
                count_bar(h.source, h.target, largest),
            ]
            for h in differing
        ),
    )
    if agreeing := len(found.hours) - len(differing):
        say(f"The other {agreeing} hours have equal counts.")


def _print_keys(heading: str, side: str, keys: "Keys", found: "Explanation") -> None:
    say()
    count = f"{'at least ' * found.partial}{keys.count:,}"
    typer.secho(f"{heading}: {count}", bold=True)
    shown = [
        ", ".join("NULL" if value is None else str(value) for value in key) for key in keys.keys
    ]
    listed = ", ".join(shown if len(found.key) == 1 else (f"({key})" for key in shown))
    say(f"  {', '.join(found.key)}: {listed}{', ...' * (len(shown) != keys.count)}")
    if keys.sql:
        say(f"  To see these rows, in the {side}:")
        for line in keys.sql.split("\n"):
            say(f"    {line}")
