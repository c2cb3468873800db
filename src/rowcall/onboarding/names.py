"""Guesses what a column or a table is for from its name."""

import re

from rowcall.onboarding.loaders import LAYOUTS

# These columns mark a row as deleted. An application's may also be data, such as a count.
LOADER_MARKS = tuple(mark for layout in LAYOUTS for mark in layout.marks)
APPLICATION_MARKS = (
    "_deleted",
    "_is_deleted",
    "is_deleted",
    "deleted",
    "deleted_at",
    "deleted_on",
    "deleted_ts",
)
SOFT_DELETE_MARKS = (*LOADER_MARKS, *APPLICATION_MARKS)
# Migration tools keep these tables for themselves.
BOOKKEEPING_TABLES = (
    "_prisma_migrations",
    "__efmigrationshistory",
    "alembic_version",
    "ar_internal_metadata",
    "databasechangelog*",
    "django_migrations",
    "flyway_schema_history",
    "knex_migrations*",
    "schema_migrations",
    "sequelizemeta",
)
LAYER_PREFIXES = ("stg_", "staging_", "raw_", "src_", "ods_", "base_", "fct_", "fact_", "dim_")
LAYER_SUFFIXES = ("_snapshot",)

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
COUNT = re.compile(r"\b(n|nb|no|num|number|count|cnt|rows|total)\b")


def _words(name: str) -> str:
    """Splits `createdAt` or `created_at` into `created at`. A leading underscore is kept."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower()
    words = re.sub(r"[\W_]+", " ", spaced).strip()
    return f"_ {words}" if name.startswith("_") else words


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
    if CREATION.search(words):
        return 0
    return 2 if LATER.search(words) else 1


def sounds_like_a_count(name: str) -> bool:
    return bool(COUNT.search(_words(name)))


def plurals(name: str) -> list[str]:
    return [f"{name}s", f"{name}es", re.sub("y$", "ies", name)]


def subject(table: str) -> str:
    """Gives what a model is about, as `order` for `stg_shop__orders`."""
    words = _words(table.rpartition("__")[2]).split()
    layers = {affix.strip("_") for affix in (*LAYER_PREFIXES, *LAYER_SUFFIXES)}
    plural = "_".join(word for word in words if word not in layers)
    return re.sub("ies$", "y", plural).removesuffix("s")


def is_of_a_group(name: str) -> bool:
    """Tells whether a date is picked from many rows, as a customer's first order is."""
    return bool(re.search(r"\b(first|earliest|recent|min|max)\b", _words(name)))
