"""One module per engine, each a list of its differences from `base`."""

from importlib import import_module

from rowcall.config.settings import Connection
from rowcall.connectors.engines.base import Backend

# By the start of the URL. Any other engine or driver gets the portable base.
BACKENDS = {
    "postgresql+psycopg": "postgresql.PostgreSQL",
    "mysql+pymysql": "mysql.MySQL",
    "mariadb+pymysql": "mysql.MySQL",
    "sqlite": "sqlite.SQLite",
    "duckdb": "duckdb.DuckDB",
    "files": "files.FileEngine",
    "trino": "trino.Trino",
    "clickhousedb": "clickhouse.ClickHouse",
    "snowflake": "snowflake.Snowflake",
    "bigquery": "bigquery.BigQuery",
    "redshift": "redshift.Redshift",
    "databricks": "databricks.Databricks",
    "mssql": "sqlserver.SQLServer",
}


def backend_for(connection: Connection) -> Backend:
    """No module of an extra imports its driver before `engine` is called."""
    url = connection.url
    found = BACKENDS.get(url.drivername) or BACKENDS.get(url.get_backend_name(), "base.Backend")
    module, name = found.split(".")
    backend: Backend = getattr(import_module(f"{__name__}.{module}"), name)(connection)
    return backend
