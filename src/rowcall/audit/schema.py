"""The audit tables. A test holds the migrations equal to this."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

VERSION = "0003"
VERSION_TABLE = "recon_version"
QUERY_VIEW = "recon_query"
VIEWS = ("daily_recon", QUERY_VIEW)


class Instant(sa.TypeDecorator[datetime]):
    """A moment that is stored and read in UTC, whether or not the engine stores a zone."""

    impl = sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Name = sa.String(255)
Word = sa.String(32)
Hash = sa.String(32)
Text = sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql", "mariadb")

metadata = sa.MetaData()


def _table(name: str, *parts: Any) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        *parts,
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        mysql_engine="InnoDB",
    )


def _required(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)


# Its row is the lock under which a project's results are judged and stored.
projects = _table("recon_project", sa.Column("project", Name, primary_key=True))

checks = _table(
    "recon_check",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("table_name", Name),
    # Collations merge names that differ in case or trailing spaces; hashes stay apart.
    _required("name_hash", Hash),
    sa.Column("found_as", Name),
    _required("attempted_days", Text),
    _required("verified_days", Text),
    # When a person said to forget it.
    sa.Column("removed_at", Instant),
    # The fingerprint of the definition that its last run had. NULL until one has had any.
    sa.Column("definition", Hash),
    sa.Column("lapsed_days", Text),
    sa.Column("days_by_keys", Text),
    sa.Column("days_by_values", Text),
    # As JSON: what is known of the check as a whole, such as the columns that its target lacks.
    sa.Column("findings", Text),
    # As JSON: the days of `days_by_values`, by how many of how many columns they compared.
    sa.Column("days_by_columns", Text),
    sa.Index("recon_check_name", "project", "name_hash", unique=True),
)

definitions = _table(
    "recon_definition",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("check_id", Id),
    _required("table_name", Name),
    _required("definition", Hash),
    _required("settings", Text),
    _required("defined_at", Instant),
    # As JSON: the SQL that `settings` has as hashes, as it was typed. NULL until a run adds it.
    sa.Column("typed_sql", Text),
)

places = _table(
    "recon_place",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("connection", Name),
    _required("place", Text),
    _required("known_as", Name),
    _required("has_results", sa.Boolean),
)

decisions = _table(
    "recon_decision",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("kind", Word),
    sa.Column("table_name", Name),
    sa.Column("connection", Name),
    sa.Column("scope", Word),
    sa.Column("business_date", sa.Date),
    sa.Column("segment", Text),
    _required("decided_by", Text),
    _required("decided_at", Instant),
    _required("note", Text),
    # Of an acceptance, and of its undoing: its row in recon_audit, which holds the difference.
    sa.Column("check_id", Id),
    sa.Column("slot", Word),
    sa.Column("attempt", sa.Integer),
    sa.Column("segment_hash", Hash),
    # Of a mute, and of an unmute: the time from which the check is announced again.
    sa.Column("muted_until", Instant),
    sa.Index("recon_decision_day", "check_id", "slot"),
    sa.Index("recon_decision_mute", "project", "muted_until"),
)

runs = _table(
    "recon_run",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("trigger", Word),
    _required("request", Text),
    _required("all_checks", sa.Boolean),
    sa.Column("scheduled_for", Instant),
    _required("started_by", Name),
    _required("started_at", Instant),
    sa.Column("finished_at", Instant),
    _required("outcome", Word),
    sa.Column("error", Text),
    sa.Index("recon_run_project", "project", "id"),
    sa.Index("recon_run_scheduled", "scheduled_for"),
)

query_texts = _table(
    "recon_query_text",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("text_hash", Hash),
    _required("sql_text", Text),
    sa.Index("recon_query_text_hash", "project", "text_hash", unique=True),
)

queries = _table(
    "recon_query_sent",
    sa.Column("id", Id, primary_key=True),
    _required("run_id", Id),
    _required("table_name", Name),
    _required("tolerance", Name),
    # What goes into the placeholder of each side's text. Before format 0003, the whole SQL.
    _required("source_sql", Text),
    _required("warehouse_sql", Text),
    _required("seconds", sa.Double),
    sa.Column("source_text_id", Id),
    sa.Column("warehouse_text_id", Id),
    sa.Index("recon_query_run", "run_id", "table_name"),
)

results = _table(
    "recon_audit",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("table_name", Name),
    _required("scope", Word),
    sa.Column("business_date", sa.Date),
    sa.Column("segment", Text),
    sa.Column("source_count", sa.BigInteger),
    sa.Column("warehouse_count", sa.BigInteger),
    sa.Column("count_diff", sa.BigInteger),
    sa.Column("pct_diff", sa.Double),
    _required("status", Word),
    _required("verdict", Word),
    sa.Column("cause", Word),
    _required("detail", Text),
    _required("attempt", sa.Integer),
    _required("run_id", Id),
    _required("checked_at", Instant),
    sa.Column("source_keys", sa.BigInteger),
    sa.Column("warehouse_keys", sa.BigInteger),
    sa.Column("sums", Text),
    _required("check_id", Id),
    # The business date or the scope, never NULL: unique indexes let NULLs repeat.
    _required("slot", Word),
    _required("segment_hash", Hash),
    sa.Column("definition", Hash),
    sa.Column("depth", Word),
    sa.Column("rows_differing", sa.BigInteger),
    sa.Column("columns", Text),
    sa.Column("at_least", sa.Boolean),
    sa.Column("under_way", sa.BigInteger),
    sa.Column("columns_left_out", Text),
    sa.Column("columns_compared", sa.Integer),
    sa.Index("recon_audit_attempt", "check_id", "slot", "attempt", "segment_hash", unique=True),
    sa.Index("recon_audit_day", "table_name", "business_date"),
    sa.Index("recon_audit_run", "run_id"),
)

day_states = _table(
    "recon_current",
    sa.Column("check_id", Id, primary_key=True, autoincrement=False),
    sa.Column("slot", Word, primary_key=True),
    _required("project", Name),
    _required("attempts", sa.Integer),
    sa.Column("current_attempt", sa.Integer),
    sa.Column("verdict", Word),
    # Whether its last attempt is pending, failed or in error, or left changes under way.
    _required("unresolved", sa.Boolean),
    _required("was_whole", sa.Boolean),
    # Unused, and always written as false. It stays because an old SQLite cannot drop a column.
    _required("ever_differed", sa.Boolean),
    sa.Column("last_error", Text),
    _required("errors_in_a_row", sa.Integer),
    _required("checked_at", Instant),
    sa.Column("recount_at", Instant),
    # The states of the day's segments, as JSON.
    _required("memory", Text),
    # The sum of their baselines, so that the usual count needs no JSON.
    sa.Column("level", sa.BigInteger),
    sa.Column("definition", Hash),
    sa.Column("lapse", Text),
    # As JSON: what its last count saw, and of history its pieces and how much they cover.
    sa.Column("last_look", Text),
    sa.Column("pieces", Text),
    sa.Column("covered", Text),
    # Empty if the sides were not compared. NULL in rows of format 0001, which compared counts.
    sa.Column("depth", Word),
    # The rows that are not due yet, and the first of their deadlines, at which an ok lapses.
    sa.Column("under_way", sa.BigInteger),
    sa.Column("due_at", Instant),
    # NULL below the depth `values`, and if the columns are not known.
    sa.Column("columns_compared", sa.Integer),
    sa.Column("columns_in_source", sa.Integer),
    sa.Index("recon_current_unresolved", "project", "unresolved"),
)

incidents = _table(
    "recon_incident",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("kind", Word),
    sa.Column("table_name", Name),
    sa.Column("connection", Name),
    sa.Column("scope", Word),
    sa.Column("business_date", sa.Date),
    _required("cause", Word),
    _required("detail", Text),
    _required("opened_at", Instant),
    sa.Column("ended_at", Instant),
    sa.Column("resolution", Word),
    sa.Column("announced", Word),
    # As JSON: the settings under which a difference last failed.
    sa.Column("terms", Text),
    sa.Index("recon_incident_open", "project", "ended_at"),
)

events = _table(
    "recon_event",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("run_id", Id),
    _required("change", Word),
    _required("verdict", Word),
    sa.Column("table_name", Name),
    sa.Column("connection", Name),
    sa.Column("scope", Word),
    sa.Column("business_date", sa.Date),
    sa.Column("source_count", sa.BigInteger),
    sa.Column("warehouse_count", sa.BigInteger),
    _required("cause", Word),
    _required("detail", Text),
    _required("happened_at", Instant),
    _required("delivered_to", Text),
    sa.Column("sent_at", Instant),
    sa.Column("column_name", Text),
    sa.Index("recon_event_unsent", "project", "sent_at"),
)

pager_alerts = _table(
    "recon_pager_alert",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("destination", Hash),
    sa.Column("table_name", Name),
    sa.Column("connection", Name),
    _required("alert_key", Name),
    _required("is_taken", sa.Boolean),
)

leases = _table(
    "recon_lease",
    sa.Column("project", Name, primary_key=True),
    sa.Column("name", sa.String(64), primary_key=True),
    _required("holder", Hash),
    # Seconds since 1970 on the audit database's clock, which all instances share.
    _required("expires", sa.Double),
)

loads = _table(
    "recon_load",
    sa.Column("id", Id, primary_key=True),
    _required("project", Name),
    _required("table_name", Name),
    _required("business_date", sa.Date),
    sa.Column("batch", Name),
    _required("rows_in", sa.BigInteger),
    _required("rows_out", sa.BigInteger),
    _required("dropped", sa.BigInteger),
    _required("reasons", Text),
    sa.Column("error", Text),
    _required("logged_at", Instant),
    sa.Index("recon_load_day", "project", "business_date", "table_name"),
)


def is_own_object(name: str) -> bool:
    return name.lower() in (*metadata.tables, VERSION_TABLE, *VIEWS)
