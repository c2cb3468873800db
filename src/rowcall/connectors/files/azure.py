"""A container of Azure Blob Storage or of Data Lake Storage as a store of files."""

from adlfs import AzureBlobFileSystem
from azure.core import MatchConditions
from azure.core.exceptions import ClientAuthenticationError
from azure.storage.blob.aio import BlobPrefix
from fsspec.asyn import sync

from rowcall.config.connection import Connection
from rowcall.connectors.files.remote import (
    Object,
    Page,
    Remote,
    bucket_and_key,
    cannot_read,
    gone_or_replaced,
)
from rowcall.errors import CountError, DeniedError

LOGIN = (
    "log in as Azure's tools do and name account_name in storage_options, or give it "
    "account_key, sas_token or connection_string there"
)
# The client waits 15 seconds or more before each further try.
RETRIES = {"retry_total": 1}
# By Azure's code for an error that holds for the whole container.
REMEDIES = {
    "ContainerNotFound": "there is no such container; check its name in files",
    **dict.fromkeys(
        ("AuthenticationFailed", "AuthorizationFailure", "InvalidAuthenticationInfo"),
        "the key is refused; check it, its expiry, this machine's clock and the account's firewall",
    ),
    **dict.fromkeys(
        ("NoAuthenticationInformation", "PublicAccessNotPermitted", "ResourceNotFound"),
        f"it is not public; {LOGIN}",
    ),
}


def file_system(connection: Connection) -> AzureBlobFileSystem:
    # A path may name the account after the container: orders@shop.dfs.core.windows.net.
    _, _, host = (connection.url.database or "").partition("@")
    of_path = {
        "account_name": host.partition(".")[0],
        "account_host": host.replace(".dfs.", ".blob.") if "." in host else None,
    }
    try:
        options = {**(of_path if host else {}), **connection.connect_args}
        return AzureBlobFileSystem(**options, skip_instance_cache=True)
    except ValueError:
        why = f"its account or its key is missing or malformed; {LOGIN}"
        raise cannot_read(connection.name, why) from None


class Bucket(Remote):
    def _page(self, bucket: str, prefix: str, delimiter: str | None, token: str | None) -> Page:
        container = self._client.service_client.get_container_client(bucket.partition("@")[0])
        query = {"name_starts_with": prefix or None, "include": ["metadata"], **RETRIES}

        async def read() -> Page:
            blobs = container.walk_blobs(**query) if delimiter else container.list_blobs(**query)
            pages = blobs.by_page(token)
            found = [blob async for blob in await anext(pages)]
            return Page(
                [blob.name for blob in found if isinstance(blob, BlobPrefix)],
                [blob.name for blob in found if not _is_a_folder(blob)],
                pages.continuation_token,
            )

        page: Page = sync(self._client.loop, read)
        return page

    def _object(self, path: str) -> Object:
        bucket, key = bucket_and_key(path)
        blob = self._client.service_client.get_blob_client(bucket.partition("@")[0], key)
        found = sync(self._client.loop, blob.get_blob_properties, **RETRIES)
        unchanged = {"etag": found.etag, "match_condition": MatchConditions.IfNotModified}

        async def fetch(start: int, end: int) -> bytes:
            options = {"decompress": False, **unchanged, **RETRIES}
            download = await blob.download_blob(start, end - start, **options)
            return bytes(await download.readall())

        return Object(found.size, lambda start, end: sync(self._client.loop, fetch, start, end))

    def _explained(self, path: str, error: Exception, *, is_a_listing: bool) -> CountError:
        # The client's own words may hold a URL with its signature.
        code = getattr(error, "error_code", None)
        if code in REMEDIES:
            return self._down(REMEDIES[code])
        if code in ("BlobNotFound", "ConditionNotMet"):
            return gone_or_replaced(path)
        if code in ("BlobArchived", "BlobBeingRehydrated"):
            return CountError(f"{path} is archived; rehydrate it, and run again")
        if getattr(error, "status_code", None) == 403:
            rights = "to list and read there, as Storage Blob Data Reader may"
            return DeniedError(f"Access to {path} is denied; allow rowcall's key {rights}")
        if isinstance(error, ClientAuthenticationError):
            return self._down(f"the key is missing or refused; {LOGIN}")
        return self._down(f"{type(error).__name__}; check the network and the account's name")


def _is_a_folder(blob: object) -> bool:
    """Data Lake Storage, and Hadoop's driver, also list each folder as an empty blob."""
    metadata = getattr(blob, "metadata", None) or {}
    marks = {name.lower(): value for name, value in metadata.items()}
    return isinstance(blob, BlobPrefix) or marks.get("hdi_isfolder") == "true"
