"""A bucket of S3 as a store of files."""

import re
from contextlib import suppress

from botocore.exceptions import NoCredentialsError, PartialCredentialsError, ProfileNotFound
from s3fs import S3FileSystem
from s3fs.utils import FileExpired

from rowcall.config.connection import Connection
from rowcall.connectors.files.remote import Object, Page, Remote, gone_or_replaced
from rowcall.driver_errors import describe
from rowcall.errors import CountError, DeniedError

# Both s3fs and botocore try again, so a request is made up to the square of this many times.
TRIES = 2
LOGIN = "give it a key as the AWS tools take one, or key and secret in storage_options"
# By S3's code for an error that holds for the whole bucket.
REMEDIES = {
    "NoSuchBucket": "there is no such bucket; check its name in files",
    "InvalidAccessKeyId": "the key is refused; check it, and that it is for this server",
    "SignatureDoesNotMatch": "the key's secret is refused; check it",
    "ExpiredToken": "the key's token has expired; renew it",
    **dict.fromkeys(("InvalidToken", "InvalidTokenId"), "the key's token is refused; renew it"),
    "RequestTimeTooSkewed": "this machine's clock is too far from the server's; set it right",
}
# S3 refuses an object for its KMS key under the code AccessDenied, and only these words may tell.
BLAMES_KMS = re.compile("kms:|customer master key")


def file_system(connection: Connection) -> S3FileSystem:
    """Makes a client that remembers no listing. It connects when it is first used."""
    made = S3FileSystem(
        **connection.connect_args,
        config_kwargs={"retries": {"total_max_attempts": TRIES}},
        skip_instance_cache=True,
        use_listings_cache=False,
    )
    made.retries = TRIES
    return made


class Bucket(Remote):
    def _page(self, bucket: str, prefix: str, delimiter: str | None, token: str | None) -> Page:
        optional = {"Delimiter": delimiter, "ContinuationToken": token}
        given = {name: value for name, value in optional.items() if value}
        page = self._client.call_s3(
            "list_objects_v2", Bucket=bucket, Prefix=prefix, **given, **self._client.req_kw
        )
        return Page(
            [found["Prefix"] for found in page.get("CommonPrefixes", ())],
            [found["Key"] for found in page.get("Contents", ())],
            page["NextContinuationToken"] if page["IsTruncated"] else None,
        )

    def _object(self, path: str) -> Object:
        remote = self._client.open(path, cache_type="none")
        return Object(remote.size, lambda start, end: remote.cache.fetcher(start, end))

    def _explained(self, path: str, error: Exception, *, is_a_listing: bool) -> CountError:
        code = ""
        with suppress(AttributeError, KeyError, TypeError):
            code = error.__cause__.response["Error"]["Code"]  # type: ignore[union-attr]
        if code in REMEDIES:
            return self._down(REMEDIES[code])
        if of_path := _fault_of_path(path, code, error):
            return of_path
        lacks_key = NoCredentialsError | PartialCredentialsError | ProfileNotFound
        remedy = LOGIN if isinstance(error, lacks_key) else "check the network and endpoint_url"
        return self._down(f"{describe(error, self._connector.connection.secrets)}; {remedy}")


def _fault_of_path(path: str, code: str, error: Exception) -> CountError | None:
    """Words an error that holds for one object or folder, and leaves the others readable."""
    if code == "InvalidObjectState":
        return CountError(f"{path} is archived, as in Glacier; restore it, and run again")
    is_denied = isinstance(error, PermissionError)
    if code.startswith("KMS.") or (is_denied and BLAMES_KMS.search(str(error))):
        remedy = "see that its KMS key is enabled, and allow rowcall's key kms:Decrypt on it"
        return CountError(f"{path} cannot be decrypted; {remedy}")
    if is_denied:
        rights = "s3:ListBucket and s3:GetObject there, and kms:Decrypt if KMS encrypts it"
        return DeniedError(f"Access to {path} is denied; allow rowcall's key {rights}")
    if isinstance(error, FileExpired | FileNotFoundError):
        return gone_or_replaced(path)
    return None
