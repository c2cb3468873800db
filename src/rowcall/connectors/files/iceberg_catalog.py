"""Finds an Iceberg table in a catalog, whose files are then read with the access that it gives."""

from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.table import Table

from rowcall.connectors.files.job import Job
from rowcall.connectors.files.remote import Object, Remote, cannot_read, gone_or_replaced
from rowcall.driver_errors import describe
from rowcall.errors import CountError, DeniedError

# A SQL catalog would create its tables in a database that has none.
WITHOUT_WRITING = {"init_catalog_tables": "false"}


def load_table(job: Job) -> tuple[Table, Remote]:
    connection = job.connector.connection
    try:
        with load_catalog(**{**connection.connect_args, **WITHOUT_WRITING}) as catalog:
            table = catalog.load_table(job.files.typed)
    except (NoSuchTableError, NoSuchNamespaceError):
        remedy = "check its name, and the name of the catalog"
        raise CountError(f"The catalog has no table {job.files.typed}; {remedy}") from None
    except Exception as error:
        why = describe(error, connection.secrets)
        raise cannot_read(connection.name, f"{why}; check catalog and its server") from None
    return table, _Warehouse(job.connector, table.io, job.scratch)


class _Warehouse(Remote):
    """Has pyiceberg's FileIO as its client. It lists nothing, and Iceberg replaces no file."""

    def _object(self, path: str) -> Object:
        file = self._client.new_input(path)

        def fetch(start: int, end: int) -> bytes:
            with file.open() as stream:
                stream.seek(start)
                return bytes(stream.read(end - start))

        return Object(len(file), fetch)

    def _explained(self, path: str, error: Exception, *, is_a_listing: bool) -> CountError:
        if isinstance(error, FileNotFoundError):
            return gone_or_replaced(path)
        remedy = "give catalog a key for the table's files, such as s3.access-key-id"
        if isinstance(error, PermissionError):
            return DeniedError(f"Access to {path} is denied; {remedy}")
        return CountError(f"{path} cannot be read ({type(error).__name__}); {remedy}")
