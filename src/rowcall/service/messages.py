"""One readable message from many events, with the worst first."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from rowcall.config import DEFAULT_FILE
from rowcall.config.settings import Config, Labels
from rowcall.core.days import in_a_row, span_words
from rowcall.core.incidents import Change, Event
from rowcall.core.model.results import Verdict
from rowcall.core.next_steps import commands_for
from rowcall.export import link, printable

# The most characters in a message, even if the service takes more. Nobody reads a longer one.
LONGEST_BODY = 3500
# Days with the same cause and the same leading column share one entry if they follow each other.
# From this many on, they share it even with gaps.
MANY_ALIKE = 4
RECOVERED = "recovered"
EXPIRED = "expired"
ENDINGS = {Change.HEALED: RECOVERED, Change.EXPIRED: EXPIRED}
# Chat services turn these into mentions and links.
MARKUP = re.compile(r"@(?=everyone|here|channel|all)|<(?=[!@#h])|\](?=\()")


@dataclass(frozen=True)
class News:
    """The latest event of one incident, and the one that opened it if nobody has heard of it."""

    event: Event
    unheard: Event | None

    @property
    def label(self) -> str:
        return ENDINGS.get(self.event.change, self.event.verdict.value)

    @property
    def severity(self) -> tuple[bool, int, float]:
        source = self.event.source or 0
        target = self.event.target or 0
        off_by = abs(target - source) / max(source, target, 1) if self.event.source else 1
        return self.label == RECOVERED, self.event.verdict.rank, -off_by


def title(config: Config, events: Sequence[Event]) -> str:
    labels = Counter(news.label for news in worst_first(events))
    return _titled(config, ", ".join(f"{number:,} {word}" for word, number in labels.items()))


def pager_title(config: Config, events: Sequence[Event]) -> str:
    """Names the worst of one check's news, since a phone may show nothing else."""
    worst, *others = worst_first(events)
    words = _headline(worst)
    if others:
        words += f", and {len(others):,} more"
    return _titled(config, words)


def _titled(config: Config, words: str) -> str:
    project = "" if config.project == "default" else f" {config.project}"
    return _inert(f"rowcall{project}: {words}")


def tone(events: Sequence[Event]) -> str:
    """Gives Apprise's type of the message, from which services take a colour or a severity."""
    verdicts = {event.verdict for event in events if event.change is not Change.HEALED}
    if not verdicts:
        return "success"
    return "warning" if verdicts == {Verdict.WARNING} else "failure"


def worst_link(config: Config, events: Sequence[Event]) -> str | None:
    return page_link(config, worst_first(events)[0].event)


def body(config: Config, events: Sequence[Event], room: int) -> str:
    """Writes as many entries as fit into `room` characters, and says how many are left out."""
    groups = _groups(worst_first(events))
    room = min(room, LONGEST_BODY)
    left = sum(map(len, groups))
    entries = list[str]()
    for group in groups:
        entry = "\n".join(map(_inert, _entry(config, group)))
        if entries and len(_joined([*entries, entry], left - len(group))) > room:
            break
        entries.append(entry)
        left -= len(group)
    if entries and (excess := len(_joined(entries, left)) - room) > 0:
        # Only a first entry can be too long. It is cut, so that the number of the others stays.
        entries[0] = entries[0][: max(len(entries[0]) - excess, room // 2) - 3] + "..."
    return _joined(entries, left)[:room]


def _joined(entries: list[str], left: int) -> str:
    if left:
        entries = [*entries, f"And {left:,} more: rowcall incidents --all"]
    return "\n\n".join(entries)


def worst_first(events: Sequence[Event]) -> list[News]:
    by_subject = defaultdict(list)
    for event in events:
        subject = event.table, event.connection, event.scope, event.business_date, event.verdict
        by_subject[subject].append(event)
    found = []
    for *earlier, latest in by_subject.values():
        unheard = earlier[-1] if earlier and latest.change.is_ending else None
        found.append(News(latest, unheard))
    return sorted(found, key=lambda news: news.severity)


def _groups(all_news: list[News]) -> list[list[News]]:
    alike = defaultdict(list)
    for news in all_news:
        event = news.event
        dateless = not event.business_date
        alike[news.label, event.table, event.cause, event.column, dateless].append(news)
    groups: list[list[News]] = []
    for (*_, dateless), group in alike.items():
        together = len(group) >= MANY_ALIKE and not dateless
        parts = [group] if together else in_a_row(group, lambda n: n.event.business_date, bool)
        groups += [sorted(part, key=lambda news: news.severity) for part in parts]
    return sorted(groups, key=lambda group: group[0].severity)


def _entry(config: Config, group: list[News]) -> list[str]:
    lead = group[0]
    event = lead.event
    days = sorted(news.event.business_date for news in group if news.event.business_date)
    detail = f"{event.business_date}: {event.detail}" if len(days) > 1 else event.detail
    lines = [_headline(lead, days), detail]
    if lead.unheard:
        lines.append(f"It had been {lead.unheard.verdict}: {lead.unheard.detail}")
    if not event.change.is_ending:
        lines += _labels(config, event)
        typed_days = [str(day) for day in days]
        lines.append(f"Rerun: {_rerun(config, event, typed_days)}")
        lines += _next_steps(config, event, typed_days)
        if page := page_link(config, event):
            lines.append(page)
    return lines


def _labels(config: Config, event: Event) -> list[str]:
    check = config.check_named(config.present_name(event.table)) if event.table else None
    owner, tags, description = check.labels if check else Labels()
    sentences = []
    if owner:
        sentences.append(f"Owner: {owner}.")
    if tags:
        sentences.append(f"Tags: {', '.join(tags)}.")
    if description:
        sentences.append(description)
    lines = [" ".join(sentences)] if sentences else []
    if check and (hop := check.hop):
        stages = " → ".join((*hop.path, *hop.later))
        lines.insert(0, f"Chain: {stages}. This is between {hop.path[-2]} and {hop.path[-1]}.")
    return lines


def _headline(news: News, days: Sequence[date] = ()) -> str:
    event = news.event
    subject = event.table or f"connection {event.connection}"
    when = str(event.business_date or event.scope or "")
    facts = _facts(event)
    if len(days) > 1:
        when = span_words(days[0], days[-1])
        facts = f"{len(days):,} days ({_facts(replace(event, source=None, target=None))})"
    headline = f"{subject} {when}".rstrip()
    return ": ".join(filter(None, [f"{news.label.upper()} {headline}", facts]))


def page_link(config: Config, event: Event) -> str | None:
    day = event.business_date or event.scope
    page = link("day", check=event.table, day=day) if event.scope else "incidents"
    return config.public_url and f"{config.public_url}/{page}"


def _facts(event: Event) -> str:
    sides = ("source", event.source), ("target", event.target)
    counts = ", ".join(f"{side} {rows:,}" for side, rows in sides if rows is not None)
    if event.verdict is Verdict.ERROR:
        return counts
    cause = str(event.cause)
    if event.change.is_ending:
        cause = f"was {cause}"
    elif event.change is Change.CHANGED:
        cause = f"now {cause}"
    return f"{counts} ({cause})" if counts else cause


def _rerun(config: Config, event: Event, days: list[str]) -> str:
    words = ["rowcall", "run"]
    if event.table:
        words.append(event.table)
    if len(days) > 1:
        words += ["--from", days[0], "--to", days[-1]]
    elif days:
        words += ["--date", days[0]]
    return _command(config, words)


def _next_steps(config: Config, event: Event, days: list[str]) -> list[str]:
    is_compared = event.source is not None and event.target is not None
    if event.verdict is not Verdict.FAILED or not event.table or not is_compared:
        return []
    when = days
    if event.scope == "undated":
        when = ["undated"]
    elif len(days) > 1:
        when = ["--from", days[0], "--to", days[-1]]
    return [
        f"{name.capitalize()}: {_command(config, ['rowcall', name, event.table, *when])}"
        for name in commands_for(event.cause, event.scope)
    ]


def _command(config: Config, words: list[str]) -> str:
    if config.path.name != DEFAULT_FILE:
        words += ["-c", str(config.path)]
    return shlex.join(words)


def _inert(text: str) -> str:
    """Defuses mentions and links, since a name from the data must not page a whole channel."""
    return MARKUP.sub("\\g<0>\u200b", printable(text))
