"""Guesses what a column or a table is for from its name."""

import re

# These columns mark a row as deleted. `init` writes them to the file in this order.
SOFT_DELETE_MARKS = (
    "_fivetran_deleted",
    "_ab_cdc_deleted_at",
    "_sdc_deleted_at",
    "_peerdb_is_deleted",
    "__hevo__marked_deleted",
    "__deleted",
    "_deleted",
    "_is_deleted",
    "is_deleted",
    "isdeleted",
    "deleted",
    "deleted_at",
    "deletedat",
    "deleted_on",
    "dbt_valid_to",
)
# Loaders and migration tools keep these tables for themselves.
BOOKKEEPING_TABLES = (
    "_airbyte_*",
    "_dlt_*",
    "_prisma_migrations",
    "__efmigrationshistory",
    "alembic_version",
    "ar_internal_metadata",
    "databasechangelog*",
    "django_migrations",
    "fivetran_*",
    "flyway_schema_history",
    "knex_migrations*",
    "schema_migrations",
    "sequelizemeta",
)
LAYER_PREFIXES = ("stg_", "staging_", "raw_", "src_", "ods_", "base_", "fct_", "fact_", "dim_")

LOAD = re.compile(
    r"^_|\b(load|loaded|ingest\w*|sync\w*|etl|elt|dwh?|extract\w*|import\w*|emitted|replicat\w*"
    r"|batch\w*|airbyte|fivetran|dbt)\b"
)
CHANGING = re.compile(
    r"\b(updat\w*|upd|modif\w*|mod|mtime|chang\w*|edit\w*|last\w*|latest|touch\w*|delet\w*"
    r"|refresh\w*|rowversion)\b"
)
UPDATED = re.compile(
    r"((row|record|sys|system|date|dt|ts|time) )?(last ?)?"
    r"(updated?|modified|changed|mtime|modstamp)"
    r"( ?(at|on|ts|dt|date|time|datetime|timestamp|utc))?"
)
# These dates describe the row, but do not say when it was created.
NO_EVENT = re.compile(r"\b(birth\w*|dob|born|expir\w*|due|valid|until|next|deadline|end|ends)\b")
CREATION = re.compile(r"\b(creat\w*|ctime|inserted|added)\b")
# These dates are filled in some time after the row was written.
LATER = re.compile(
    r"\b(shipped|delivered|cancel\w*|closed|completed|finished|resolved|approved|archived|refunded"
    r"|confirmed|verified|processed|ended)\b"
)
TIME = re.compile(r"\b(at|on|ts|dt|day|\w*date|\w*time|timestamp|epoch|ms|created|ymd|yyyymmdd)\b")


def _words(name: str) -> str:
    """Splits `createdAt` or `created_at` into `created at`. A leading underscore is kept."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower()
    return "_ " * name.startswith("_") + re.sub(r"[\W_]+", " ", spaced).strip()


def is_load_time(name: str) -> bool:
    return bool(LOAD.search(_words(name)))


def keeps_changing(name: str) -> bool:
    return bool(CHANGING.search(_words(name)))


def says_when_updated(name: str) -> bool:
    """Tells whether a column is named for the last change of its row as a whole."""
    return bool(UPDATED.fullmatch(_words(name)))


def sounds_like_a_time(name: str) -> bool:
    return bool(TIME.search(_words(name)))


def event_rank(name: str) -> int | None:
    """Ranks a column's name as the business date: 0 is best, and None means that it is unfit."""
    words = _words(name)
    if is_load_time(name) or keeps_changing(name) or NO_EVENT.search(words):
        return None
    return 0 if CREATION.search(words) else 2 if LATER.search(words) else 1
