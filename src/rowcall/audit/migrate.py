"""Brings an audit database to this version's schema.

Import this only when a migration is needed, since Alembic is slow to import.
"""

from importlib.resources import files

import sqlalchemy as sa
from alembic import command
from alembic.config import Config


def upgrade(db: sa.Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(files("rowcall.migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
