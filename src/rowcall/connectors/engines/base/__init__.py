"""What works on any engine that SQLAlchemy can reach: sessions, the catalogue and SQL spelling."""

from rowcall.connectors.engines.base.catalog_reader import CatalogReader, SqlCatalogReader
from rowcall.connectors.engines.base.sessions import Sessions
from rowcall.connectors.engines.base.spelling import Spelling

__all__ = ["CatalogReader", "Sessions", "Spelling", "SqlCatalogReader"]
