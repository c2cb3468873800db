"""An alert's events as fields, for a program to read."""

from collections.abc import Mapping, Sequence

from rowcall.audit import checks, results
from rowcall.audit.store import Audit, Transaction
from rowcall.config.settings import Config
from rowcall.core.incidents import Event
from rowcall.core.model.results import Slot, Verdict
from rowcall.export import Record
from rowcall.service.messages import News, page_link, worst_first
from rowcall.views.columns import DifferingColumn, differing_columns
from rowcall.views.watched import Known

# A receiver that refuses a request as too large would hold up this alert and all later ones.
MOST_EVENTS = 200


def fields(config: Config, audit: Audit, events: Sequence[Event]) -> Mapping[str, object]:
    all_news = worst_first(events)
    with audit.read() as tx:
        known = checks.known(tx)
        records = [
            _record(config, news, _columns(tx, known, news.event))
            for news in all_news[:MOST_EVENTS]
        ]
    return payload(config, records, len(all_news) - len(records))


def payload(config: Config, records: Sequence[Record], left_out: int = 0) -> Mapping[str, object]:
    return {"project": config.project, "events": records, "events_left_out": left_out}


def _record(config: Config, news: News, columns: Sequence[DifferingColumn]) -> Record:
    event = news.event
    return {
        "check": event.table,
        "connection": event.connection,
        "scope": event.scope,
        "date": event.business_date and event.business_date.isoformat(),
        "verdict": news.label,
        "cause": event.cause,
        "source": event.source,
        "target": event.target,
        "columns": [column._asdict() for column in columns],
        "link": page_link(config, event),
    }


def _columns(tx: Transaction, known: Known, event: Event) -> list[DifferingColumn]:
    """Reads the columns in which a failed day differs, by its last count."""
    check = known.get(event.table or "")
    if not check or not event.scope or event.change.is_ending:
        return []
    of_day = results.current_at(tx, check.id, [Slot(event.scope, event.business_date)])
    return differing_columns(result for result in of_day if result.verdict is Verdict.FAILED)
