"""History for a person to read."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import typer

from rowcall.cli.terminal import MARKS, Cell, badge, count_bar, print_columns, say
from rowcall.core.days import DAY, days_between
from rowcall.core.incidents import cause_of
from rowcall.core.model.results import Depth, Result, Verdict, worst
from rowcall.export import counted, printable, signed, some
from rowcall.views.columns import column_labels, differing_columns, rows_words
from rowcall.views.depths import depth_text, verified_depth

MOST_CHECKS_IN_FULL = 3
MOST_DAYS_IN_A_STRIP = 92
NEVER_COUNTED = "·"
DEPTH_WIDTH = max(map(len, Depth))
HEADINGS = (
    "day",
    "segment",
    "attempt",
    "checked (UTC)",
    "source",
    "target",
    ">delta",
    ">differing",
    "",
    "verdict",
    "depth",
    "note",
)


def print_history(results: Sequence[Result], *, attempts: bool) -> None:
    by_check = defaultdict(list)
    for result in results:
        by_check[result.table].append(result)
    if len(by_check) > MOST_CHECKS_IN_FULL and not attempts:
        _print_strips(
            by_check, [result.business_date for result in results if result.business_date]
        )
        return
    for number, (name, own) in enumerate(sorted(by_check.items())):
        if number:
            typer.echo()
        typer.secho(printable(name), bold=True)
        print_columns(HEADINGS, _rows(own, attempts))


def _rows(results: Sequence[Result], attempts: bool) -> list[list[Cell]]:
    dated = [result for result in results if result.business_date] or results
    largest = max(max(result.source or 0, result.target or 0) for result in dated)
    rows: list[list[Cell]] = []
    previous = None
    for result in results:
        day = result.business_date
        if day and previous and (day - previous).days > 1:
            gap = f"{counted((day - previous).days - 1, 'day')} from {previous + DAY}"
            cells = {"verdict": f"{NEVER_COUNTED} never counted", "note": gap}
            rows.append([cells.get(heading) for heading in HEADINGS])
        previous = day
        bar = None
        if day or dated is results:
            _, colour = MARKS[result.verdict]
            bar = count_bar(result.source or 0, result.target or 0, largest, colour)
        rows.append(
            [
                f"{day} {day:%a}" if day else result.scope,
                result.segment_label,
                result.attempt if attempts else None,
                f"{result.checked_at:%Y-%m-%d %H:%M}" if attempts else None,
                result.source,
                result.target,
                None if result.delta is None else signed(result.delta),
                rows_words(result.rows_differing or None, result.at_least),
                bar,
                badge(result.verdict),
                depth_text(result),
                _note(result),
            ]
        )
    return rows


def _note(result: Result) -> str:
    if result.verdict is Verdict.ERROR or result.is_lapsed:
        return result.detail
    note = "" if cause_of(result) == result.verdict else cause_of(result)
    columns = some(column_labels(differing_columns([result])))
    note = ": ".join(filter(None, [note, columns]))
    if result.last_error:
        note += f" (the last attempt failed: {result.last_error})"
    return note.strip()


def _print_strips(by_check: dict[str, list[Result]], dates: list[date]) -> None:
    days = days_between(min(dates), max(dates))[-MOST_DAYS_IN_A_STRIP:] if dates else []
    width = max(len(printable(name)) for name in by_check)
    labels = "".join(f"{day:%b %d}".ljust(7) for day in days[::7])
    depths = {name: str(verified_depth(own) or "") for name, own in by_check.items()}
    depth_width = max(DEPTH_WIDTH, *map(len, depths.values()))
    typer.secho(f"{'':{width}}  {'depth':{depth_width}}  {labels}".rstrip(), fg="bright_black")
    ranks = {
        name: worst(result.latest_verdict for result in own).rank for name, own in by_check.items()
    }
    for name in sorted(by_check, key=lambda name: (ranks[name], name)):
        by_slot = defaultdict(list)
        for result in by_check[name]:
            by_slot[result.business_date or result.scope].append(result.latest_verdict)
        dateless = [
            f"{scope} {_mark(by_slot[scope])}" for scope in by_slot if not isinstance(scope, date)
        ]
        has_days = len(dateless) < len(by_slot)
        strip = "".join(_mark(by_slot.get(day, [])) for day in days) if has_days else ""
        depth = depths[name].ljust(depth_width)
        typer.echo("  ".join(filter(None, [printable(name).ljust(width), depth, strip, *dateless])))
    legend = "  ".join(f"{_mark([verdict])} {verdict}" for verdict in MARKS)
    typer.echo(f"\n{legend}  {NEVER_COUNTED} never counted")
    say("For the counts: rowcall history TABLE")


def _mark(verdicts: list[Verdict]) -> str:
    if not verdicts:
        return NEVER_COUNTED
    mark, colour = MARKS[worst(verdicts)]
    return typer.style(mark, fg=colour)
