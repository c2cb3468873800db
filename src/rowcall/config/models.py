"""The keys of rowcall.yml. The descriptions end up in the JSON Schema for editors."""

from collections.abc import Callable
from datetime import date, time, timedelta
from fractions import Fraction
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator
from sqlalchemy import URL

from rowcall.config import urls, values
from rowcall.config.columns import Within
from rowcall.config.destinations import Pager
from rowcall.config.settings import TableName
from rowcall.core.days import MOST_DAYS
from rowcall.core.model.compare import Tolerance
from rowcall.core.schedule import Schedule

Scalar = str | float
WHAT_TO_COUNT = ("table", "query", "files")


def _from(parse: Callable[[object], object], typed_as: Any = str) -> PlainValidator:
    return PlainValidator(parse, json_schema_input_type=typed_as)


def _key(description: str, **limits: Any) -> Any:
    """An optional key. Its default is where the setting is used, in `settings` or `Rules`."""
    return Field(None, description=description, **limits)


Text = Annotated[str, _from(values.text)]
Texts = Annotated[tuple[str, ...], _from(values.texts, str | list[str])]
Labels = Annotated[tuple[str, ...], _from(values.labels, str | list[str])]
Cron = Annotated[Schedule, _from(lambda value: Schedule.parse(values.text(value)))]
Zone = Annotated[ZoneInfo, _from(values.zone)]
Endpoint = Annotated[str, _from(values.endpoint)]
TimeOfDay = Annotated[time, _from(values.time_of_day)]
Allowance = Annotated[Tolerance, _from(values.tolerance, Scalar | list[Scalar])]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


def override(weaker: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Merges two sets of keys. A stronger table, query or files replaces any of the three."""
    if any(stronger.get(key) for key in (*WHAT_TO_COUNT, "tables")):
        weaker = {k: v for k, v in weaker.items() if k not in (*WHAT_TO_COUNT, "tables")}
    return weaker | stronger


def _shorthand(key: str, model: type[Keys], *, or_a_list: bool = False) -> BeforeValidator:
    """Lets a value stand for a mapping with only `key`."""
    return BeforeValidator(
        lambda value: (
            {key: value} if isinstance(value, (str, list) if or_a_list else str) else value
        ),
        json_schema_input_type=str | list[str] | model if or_a_list else str | model,
    )


class ConnectionKeys(Keys):
    url: Annotated[URL, _from(urls.database_url)] = Field(description="A SQLAlchemy URL.")
    password: str | None = _key("The password as it is, without URL escapes; best as ${VAR}.")
    password_file: Text | None = _key("A file that holds the password; read for each login.")
    schema_: Text | None = _key("The schema of tables that name none.", alias="schema")
    stored_in: Zone | None = _key("The zone of timestamps that carry none.")
    timeout: Annotated[timedelta, _from(values.timeout)] | None = _key("Per query; default 5m.")
    max_queries: int | None = _key("Queries at once; default 2.", ge=1, le=64)
    max_rows_per_second: int | None = _key("Paces the reading; default no limit.", ge=1)
    row_security: bool | None = _key("This role is meant to see only some of the rows.")
    connect_args: dict[str, Any] | None = _key("Passed to the driver.")


class ClientKeys(Keys):
    endpoint_url: Endpoint | None = _key("The same as endpoint_url beside client_kwargs.")
    region_name: Text | None = _key("The bucket's region.")
    verify: Text | None = _key("A file with the certificate of the server's authority.")


class StorageKeys(Keys):
    key: Text | None = _key("The access key's id.")
    secret: Text | None = _key("The secret access key; best as ${VAR}.")
    token: Text | None = _key("S3: a temporary key's session token. GCS: the file of a key.")
    profile: Text | None = _key("A profile in AWS's own configuration files.")
    anon: bool | None = _key("Read a public bucket without a key.")
    requester_pays: bool | None = _key("Agree to pay for reading a bucket that asks for it.")
    endpoint_url: Endpoint | None = _key("The server, if it is not AWS's or Google's.")
    client_kwargs: ClientKeys | None = _key("Further settings of the client.")
    project: Text | None = _key("GCS: the project that pays under requester_pays.")
    account_name: Text | None = _key("Azure: the storage account.")
    account_key: Text | None = _key("Azure: the account's key; best as ${VAR}.")
    sas_token: Text | None = _key("Azure: a shared access signature; best as ${VAR}.")
    connection_string: Text | None = _key("Azure: the account, its key and its server in one.")


class SideKeys(Keys):
    table: Annotated[TableName, _from(values.table_name)] | None = _key(
        "name, schema.name or database.schema.name"
    )
    query: Text | None = _key("A SELECT whose rows are counted.")
    files: Annotated[str, _from(values.files)] | None = _key(
        "Files or a lake table, here or in a bucket; {date} in the glob gives the business date."
    )
    storage_options: StorageKeys | None = _key("Of a bucket; default: as its cloud's tools do.")
    catalog: str | dict[str, Scalar | int | bool] | None = _key(
        "The name or the properties of a pyiceberg catalog; files then names a table in it."
    )
    plain_files: bool | None = _key("Vouches that the files are no part of a lake table.")
    assume_committed: bool | None = _key(
        "Vouches that the catalog has accepted the last version in an Iceberg table's folder."
    )
    delimiter: Annotated[str, _from(values.delimiter)] | None = _key("Of CSV files: , ; | or tab.")
    encoding: Annotated[str, _from(values.encoding)] | None = _key("Of CSV files; default utf-8.")
    skip_rows: int | None = _key("Of CSV files: the lines above the header.", ge=0, le=1000)
    skip_footer: int | None = _key("Of CSV files: the lines below the last row.", ge=0, le=1000)
    quote: Annotated[str, _from(values.quote)] | None = _key('Of CSV files; default ", or none.')
    escape: Annotated[str, _from(values.escape)] | None = _key(
        "Of CSV files: what stands before a quote inside quotes; default a second quote."
    )
    null_values: Texts | None = _key("Of CSV files: words that stand for NULL.")
    decimal_mark: Literal[".", ","] | None = _key("Of CSV files; thousands may then be set apart.")
    header: bool | None = _key("Whether CSV files have one. Without, columns are column1 and on.")
    date_column: Texts | None = _key("Gives the business date; of a list, the first on both sides.")
    date_format: Annotated[str, _from(values.date_format)] | None = _key(
        f"{', '.join(values.NUMBER_FORMATS)} or a strftime pattern."
    )
    stored_in: Zone | None = _key("The zone of timestamps that carry none.")
    where: Text | None = _key("SQL, sent as typed.")
    deleted_column: Texts | None = _key("Soft-delete marks; marked rows are left out.")
    by: Texts | None = _key("Columns that split each day into segments.")
    key: Annotated[tuple[str, ...] | str, _from(values.key, str | list[str])] | None = _key(
        "Columns that identify a row, or auto for the source's primary key; keys are compared."
    )
    updated_column: Texts | None = _key(
        "When a row last changed; of a list, the first that exists."
    )
    sums: Texts | None = _key("Columns whose totals are compared.")
    compare: Annotated[tuple[str, ...] | str | None, _from(values.compare, str | list[str])] = _key(
        "all, or the columns whose values are compared; implies key: auto."
    )
    ignore_columns: Texts | None = _key(
        "Names or globs of columns that compare: all leaves out, and that no repair writes."
    )


class OneSideKeys(SideKeys):
    connection: Texts | None = _key("A name under connections, or a list of shards to add up.")
    count: Text | None = _key("Of an aggregate: the column with the rows that each stands for.")
    latest_by: Texts | None = _key(
        "Of a change log: the columns that order a key's versions; only the newest counts."
    )
    retention: Annotated[timedelta, _from(values.retention)] | None = _key(
        "Of a source: the age, such as 90d, from which it may purge rows that the target keeps."
    )


OneSide = Annotated[OneSideKeys, _shorthand("connection", OneSideKeys, or_a_list=True)]


class ColumnKeys(Keys):
    target: Text | None = _key("The column's name in the target.")
    source_sql: Text | None = _key("SQL for the source's value, in place of the column.")
    target_sql: Text | None = _key("SQL for the target's value, in place of the column.")
    within: Annotated[Within, _from(values.within, Scalar)] | None = _key(
        "How far the values may lie apart: 0.01 or 1% for numbers, 2s or 1d for times."
    )


class HopKeys(Keys):
    """The keys of a check that a stage may set anew, for the hop that leads to it."""

    renamed_from: Text | None = _key("The check's former name, whose history it takes over.")
    owner: Annotated[str, _from(values.label)] | None = _key("Who answers for it.")
    tolerance: Allowance | None = _key("1%, 5 rows, or a list of which one must hold; default 0.")
    sums_tolerance: Annotated[Fraction, _from(values.sums_tolerance, Scalar)] | None = _key(
        "For control totals alone: 0.1%, or 0; default the percentage of tolerance."
    )
    grace: Annotated[timedelta, _from(values.duration, Scalar)] | None = _key(
        "How long after a day's end a difference is still pending; default max_lag, or 0."
    )
    allow_under_way: Allowance | None = _key(
        "How many rows an ok day may have under way without proof; as tolerance, default 0."
    )
    settle: Annotated[timedelta, _from(values.settle, Scalar)] | None = _key(
        "How long a run reads the keys that differ again; default 5s with grace, else 0."
    )
    since: Annotated[date | timedelta, _from(values.since)] | None = _key(
        "The first day worth counting: a date, or an age such as 30d."
    )
    columns: dict[str, Annotated[ColumnKeys, _shorthand("target", ColumnKeys)]] | None = _key(
        "By the source's name of a column: its rule, or just its name in the target."
    )


class StageKeys(HopKeys, OneSideKeys):
    name: Text = Field(description="With the check's name it names the hop, as in orders/raw.")
    after: Text | None = _key("The earlier stage that it is made from; default the one before.")


class CheckKeys(HopKeys, SideKeys):
    name: Text | None = _key("The check's identity in history; with tables, a template.")
    tags: Labels | None = _key("Words by which it is selected, and its alerts are routed.")
    description: Annotated[str, _from(values.description)] | None = _key(
        "What it is for; shown in alerts and pages."
    )
    schedule: Cron | None = _key("Five-field cron, in its timezone; default the top-level one.")
    max_lag: Annotated[timedelta, _from(values.max_lag, Scalar)] | None = _key(
        "Judges the open day too, up to this long ago; default off."
    )
    tables: Texts | None = _key("Glob patterns: one check per matching table on either side.")
    exclude: Texts | None = _key("Glob patterns of tables to leave out.")
    source: OneSide | None = _key("A connection's name, or keys for the source alone.")
    target: OneSide | None = _key("A connection's name, or keys for the target alone.")
    stages: list[StageKeys] | None = _key(
        "In place of source and target: two or more sides, each compared with the one before."
    )
    timezone: Zone | None = _key("The zone of this check's business days.")
    day_start: TimeOfDay | None = _key("When this check's business day begins.")
    lookback: int | None = _key("Closed days that each run counts; default 7.", ge=1, le=MOST_DAYS)
    sweep: Annotated[timedelta, _from(values.sweep, str | bool)] | None = _key(
        "How far back history is compared: all, 90d or off; default all, but off on BigQuery."
    )
    sweep_rows: Annotated[int, _from(values.row_count, Scalar)] | None = _key(
        "About how many rows of history a side reads in one day; default 5,000,000, and 1,000,000 "
        "with compare."
    )
    allow_empty: bool | None = _key("A day with no rows on both sides is normal.")
    holidays: Annotated[values.Holidays, _from(values.holidays, str | list[str])] | None = _key(
        "Country codes, weekdays or dates on which an empty or unusual day is normal."
    )
    allow_dropped: Allowance | None = _key("How many rows a pipeline may drop and log.")
    volume: Annotated[Fraction | None, _from(values.volume, str | bool)] = _key(
        "How far a day may be from its weekday's usual count; default 30%; or off."
    )


AlertVerdict = Literal["failed", "error", "warning"]


class AlertKeys(Keys):
    url: Annotated[dict[str, Pager | None], _from(urls.alert_urls)] = Field(
        description="An Apprise URL."
    )
    verdicts: Annotated[
        list[AlertVerdict] | None,
        BeforeValidator(
            lambda value: [value] if isinstance(value, str) else value,
            json_schema_input_type=AlertVerdict | list[AlertVerdict],
        ),
    ] = _key("Which verdicts are sent here; default all three, but no warning to a pager.")
    tables: Texts | None = _key("Glob patterns of the checks that are sent here.")
    owners: Labels | None = _key("Only the checks of one of these owners are sent here.")
    tags: Labels | None = _key("Only the checks with one of these tags are sent here.")


class FileKeys(Keys):
    model_config = ConfigDict(
        title="rowcall.yml", json_schema_extra={"patternProperties": {"^x-": {}}}
    )

    timezone: Zone | None = _key("The zone of business days; default UTC.")
    day_start: TimeOfDay | None = _key("When a business day begins; default 00:00.")
    audit: Text | None = _key("A URL or a connection's name; default the SQLite file rowcall.db.")
    project: Text | None = _key("Keeps this file's results apart in a shared audit database.")
    schedule: Cron | None = _key("Five-field cron, in timezone; default 0 2 * * *.")
    connections: dict[str, Annotated[ConnectionKeys, _shorthand("url", ConnectionKeys)]] | None = (
        _key("By name. Those named source and target are the default sides.")
    )
    defaults: CheckKeys | None = _key("Check keys that every check inherits.")
    checks: list[CheckKeys] = Field(min_length=1, description="What to count.")
    alerts: list[Annotated[AlertKeys, _shorthand("url", AlertKeys)]] | None = _key(
        "Where changes are announced."
    )
    public_url: Annotated[str | None, _from(urls.public_url)] = _key(
        "Where people reach the dashboard; alerts then link to it."
    )
    proxy_signs_in: bool | None = _key(
        "The proxy at public_url lets only signed-in people through, so no token is needed."
    )
    show_values: bool | None = _key(
        "The pages and the API may show rows' values; default false, which names only keys."
    )
    heartbeat: Annotated[str | None, _from(urls.web_url)] = _key(
        "Gets a GET after each run of all due days that left no error."
    )
    openlineage: Annotated[str | None, _from(urls.web_url)] = _key(
        "Gets each run's results as OpenLineage's data-quality assertions."
    )
