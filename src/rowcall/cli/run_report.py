"""A run for a person to read: problems first, and short however many checks there are."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import typer

from rowcall.cli.terminal import Cell, badge, columns, say
from rowcall.core.incidents import cause_of
from rowcall.core.model.results import Result, Verdict
from rowcall.export import printable, signed
from rowcall.views.columns import rows_words
from rowcall.views.depths import depth_words, verified_depth, weakest_of

MOST_PROBLEMS = 15
# With no more results than this, the good ones are shown too.
FEW = 12
# From this many on, a check's results with one cause share a line.
MANY_ALIKE = 4
HEADINGS = (
    "verdict",
    "check",
    "day",
    "segment",
    "depth",
    "source",
    "target",
    ">delta",
    ">differing",
    "cause",
)


def print_run(run_id: int, results: Sequence[Result]) -> None:
    if groups := shown_groups(results):
        heading, *lines = columns(HEADINGS, map(row, groups[:MOST_PROBLEMS]))
        typer.echo(heading)
        for line, group in zip(lines, groups, strict=False):
            typer.echo(line)
            if words := detail(group):
                typer.secho(printable(f"    {words}"), dim=True)
        if words := left_unlisted(groups[MOST_PROBLEMS:]):
            say(words)
        say()
    say(summary(run_id, results))


def shown_groups(results: Sequence[Result]) -> list[list[Result]]:
    """Gives the results that are worth a line, the worst first. Those of a group share one."""
    return _groups(
        [result for result in results if result.verdict is not Verdict.OK or len(results) <= FEW]
    )


def detail(group: Sequence[Result]) -> str | None:
    latest = group[-1]
    if latest.verdict is Verdict.OK and not _differs(latest):
        return None
    is_of_several_counts = len(group) > 1 and group[0].source is not None
    return f"{latest.slot}: {latest.detail}" if is_of_several_counts else latest.detail


def left_unlisted(groups: Sequence[Sequence[Result]]) -> str | None:
    if not groups:
        return None
    hidden = sum(map(len, groups))
    return f"... and {hidden:,} more; `rowcall incidents` and `rowcall history` have them all."


def _differs(result: Result) -> bool:
    """Tells whether a result needs its words although it is ok, as within a tolerance."""
    has_other_totals = any(total.source != total.target for total in result.sums)
    return bool(result.delta or result.rows_differing or has_other_totals)


def summary(run_id: int, results: Sequence[Result]) -> str:
    verdicts = Counter(result.verdict for result in results)
    tally = ", ".join(
        f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict]
    )
    by_check = defaultdict(list)
    for result in results:
        by_check[result.table].append(result)
    checks = len(by_check)
    depth = depth_words({name: verified_depth(own) for name, own in by_check.items()})
    days = _days(results)
    what = "1 check" if checks == 1 else f"{checks:,} checks"
    if days:
        what += f", {days}"
    words = f"Run {run_id} ({what}): {tally or 'nothing was due'}"
    if depth:
        words += f"; verified at depth: {depth}"
    return words


def _groups(results: Sequence[Result]) -> list[list[Result]]:
    alike = defaultdict(list)
    for result in results:
        # One error, such as a connection that is down, is said once for all its checks.
        subject = result.detail if result.verdict is Verdict.ERROR else result.table
        alike[result.verdict.rank, subject, cause_of(result)].append(result)
    groups = []
    for _, group in sorted(alike.items()):
        verdict = group[0].verdict
        together = verdict is Verdict.ERROR or (len(group) >= MANY_ALIKE and len(results) > FEW)
        groups += [group] if together else [[result] for result in group]
    return groups


def row(group: list[Result]) -> list[Cell]:
    lead = group[0]
    tables = sorted({result.table for result in group})
    name = tables[0]
    if len(tables) > 1:
        name += f" and {len(tables) - 1:,} more"
    segments = {result.segment_label for result in group}
    source = _total([result.source for result in group])
    target = _total([result.target for result in group])
    delta = None if source is None or target is None else signed(target - source)
    differing = _total([result.rows_differing for result in group]) or None
    return [
        badge(lead.verdict),
        name,
        _days(group) or lead.scope,
        lead.segment_label if len(segments) == 1 else f"{len(segments)} segments",
        str(weakest_of(group) or ""),
        source,
        target,
        delta,
        rows_words(differing, any(result.at_least for result in group)),
        "" if cause_of(lead) == lead.verdict else cause_of(lead),
    ]


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)


def _days(results: Sequence[Result]) -> str:
    days = sorted({result.business_date for result in results if result.business_date})
    if len(days) <= 1:
        return "".join(map(str, days))
    if (days[-1] - days[0]).days + 1 == len(days):
        return f"{days[0]} to {days[-1]}"
    return f"{len(days)} days, {days[0]} to {days[-1]}"
