"""A bucket of Google Cloud Storage as a store of files."""

import os

from gcsfs.core import GCSFileSystem
from gcsfs.retry import HttpError, NonRetryableError
from google.auth.exceptions import GoogleAuthError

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

LOGIN = "give it a key as Google's tools take one, or a key's file as token in storage_options"


def file_system(connection: Connection) -> GCSFileSystem:
    options = dict(connection.connect_args)
    if options.pop("anon", False):
        options["token"] = "anon"
    elif "token" in options and not os.path.isfile(options["token"]):
        # gcsfs would take the path for an access token, and send it to Google.
        raise cannot_read(connection.name, f"the file of its token is missing; {LOGIN}")
    try:
        return GCSFileSystem(**options, access="read_only", skip_instance_cache=True)
    except (GoogleAuthError, ValueError, KeyError, OSError) as error:
        why = f"its key cannot be used ({type(error).__name__}); {LOGIN}"
        raise cannot_read(connection.name, why) from None


class Bucket(Remote):
    def _page(self, bucket: str, prefix: str, delimiter: str | None, token: str | None) -> Page:
        query = {"prefix": prefix or None, "delimiter": delimiter, "pageToken": token}
        page = self._client.call("GET", "b/{}/o", bucket, **query, json_out=True)
        files = [found["name"] for found in page.get("items", ())]
        return Page(page.get("prefixes", ()), files, page.get("nextPageToken"))

    def _object(self, path: str) -> Object:
        bucket, key = bucket_and_key(path)
        found = self._client.call("GET", "b/{}/o/{}", bucket, key, json_out=True)
        if found.get("contentEncoding") == "gzip":
            raise CountError(
                f"{path} has Content-Encoding: gzip, with which Google sends no part of an "
                "object; store it without that, under a name that ends in .gz"
            )

        def fetch(start: int, end: int) -> bytes:
            query = {"alt": "media", "generation": found["generation"]}
            headers = {"Range": f"bytes={start}-{end - 1}"}
            _, data = self._client.call("GET", "b/{}/o/{}", bucket, key, **query, headers=headers)
            return bytes(data)

        return Object(int(found["size"]), fetch)

    def _explained(self, path: str, error: Exception, *, is_a_listing: bool) -> CountError:
        # The client's own words may hold a whole URL.
        if isinstance(error, FileNotFoundError):
            if is_a_listing:
                return self._down("there is no such bucket; check its name in files")
            return gone_or_replaced(path)
        if str(error).startswith("Forbidden"):
            rights = "storage.objects.list and storage.objects.get there"
            return DeniedError(f"Access to {path} is denied; allow rowcall's key {rights}")
        is_refused = isinstance(error, HttpError) and error.code == 401
        if is_refused or isinstance(error, GoogleAuthError | NonRetryableError):
            return self._down(f"the key is missing or refused; {LOGIN}")
        if "requester pays" in str(error):
            return self._down("its reader must pay; set requester_pays and project")
        return self._down(f"{type(error).__name__}; check the network and endpoint_url")
