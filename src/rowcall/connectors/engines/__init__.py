"""One module per engine, whose three classes list only how it differs from those of `base`."""

from importlib import import_module

from sqlalchemy import URL

from rowcall.connectors.engines.base import CatalogReader, Sessions, Spelling

# By the start of the URL. Any other engine or driver gets the base.
MODULES = {
    "postgresql+psycopg": "postgresql",
    "mysql+pymysql": "mysql",
    "mariadb+pymysql": "mysql",
    "clickhousedb": "clickhouse",
    "mssql": "sqlserver",
    **{name: name for name in ("sqlite", "duckdb", "files", "trino")},
    **{name: name for name in ("snowflake", "bigquery", "redshift", "databricks")},
}


def classes_for(url: URL) -> tuple[type[Sessions], type[CatalogReader], type[Spelling]]:
    """Gives the three classes of the URL's engine. An extra's driver is not imported yet."""
    name = MODULES.get(url.drivername) or MODULES.get(url.get_backend_name(), "base")
    module = import_module(f"{__name__}.{name}")
    return module.Sessions, module.CatalogReader, module.Spelling
