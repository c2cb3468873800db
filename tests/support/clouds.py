"""Emulators of Google's and Azure's storage on loopback, and a bucket in each that a test fills."""

import base64
import json
import os
import socket
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import requests
from azure.storage.blob import BlobServiceClient

from tests.support.servers import LocalServer, Unavailable, which

ACCOUNT = "tester"
ACCOUNT_KEY = base64.b64encode(b"only-for-these-tests").decode()
# Every side of a test names its key and its server. With these, no client reports to its maker or
# falls back on anything else.
SEALED = {
    "GCSFS_NO_TELEMETRY": "true",
    "NO_GCE_CHECK": "true",
    "STORAGE_EMULATOR_HOST": "http://127.0.0.1:1",
}


class Emulator(LocalServer):
    def __init__(self):
        super().__init__("http")
        self.endpoint = f"http://127.0.0.1:{self.url.port}"

    def wait_until_ready(self):
        deadline = time.monotonic() + 60
        while True:
            try:
                return socket.create_connection(("127.0.0.1", self.url.port)).close()
            except ConnectionError:
                self.check_alive()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


class Gcs(Emulator):
    def find_program(self):
        return sys.executable

    def initialize(self):
        pass

    def command(self):
        address = ["--host", "127.0.0.1", "--port", str(self.url.port)]
        return [self.program, "-m", "gcp_storage_emulator", "start", "--in-memory", *address]

    def new_bucket(self):
        return GcsBucket(self)


class Azurite(Emulator):
    def find_program(self):
        if program := os.environ.get("ROWCALL_TEST_AZURITE") or which("azurite-blob"):
            return program
        raise Unavailable("install Azurite, or set ROWCALL_TEST_AZURITE to its azurite-blob")

    def initialize(self):
        # The node that it was installed with lies beside it.
        path = f"{Path(self.program).parent}{os.pathsep}{os.environ['PATH']}"
        self.account = {"env": {"PATH": path, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}}

    def command(self):
        address = ["--blobHost", "127.0.0.1", "--blobPort", str(self.url.port)]
        quiet = ["--disableTelemetry", "--silent"]
        return [self.program, *address, *quiet, "--inMemoryPersistence", "--skipApiVersionCheck"]

    def new_bucket(self):
        return Container(self)


class CloudBucket:
    def __init__(self, server):
        self.server = server
        self.name = f"exports-{uuid4().hex[:8]}"

    def side(self, pattern, endpoint=None, **options):
        options = self.options(endpoint or self.server.endpoint, **options)
        return {"files": f"{self.scheme}{self.name}/{pattern}", "storage_options": options}

    def upload(self, folder, prefix):
        files = (path for path in folder.rglob("*") if path.is_file())
        self.put({f"{prefix}/{path.relative_to(folder)}": path.read_bytes() for path in files})


class GcsBucket(CloudBucket):
    scheme = "gs://"

    def __init__(self, server):
        super().__init__(server)
        created = requests.post(f"{server.endpoint}/storage/v1/b", json={"name": self.name})
        created.raise_for_status()

    def options(self, endpoint, token=None):
        return {"endpoint_url": endpoint, **({"token": token} if token else {"anon": True})}

    def put(self, objects):
        url = f"{self.server.endpoint}/upload/storage/v1/b/{self.name}/o"
        headers = {"Content-Type": "application/octet-stream"}
        for key, data in objects.items():
            query = {"uploadType": "media", "name": key}
            requests.post(url, data, params=query, headers=headers).raise_for_status()


class Container(CloudBucket):
    scheme = "az://"

    def __init__(self, server):
        super().__init__(server)
        service = BlobServiceClient.from_connection_string(*self.options(server.endpoint).values())
        self.client = service.create_container(self.name)

    def options(self, endpoint, login=f"AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY}"):
        return {"connection_string": f"BlobEndpoint={endpoint}/{ACCOUNT};{login}"}

    def put(self, objects, **options):
        for key, data in objects.items():
            self.client.upload_blob(key, data, overwrite=True, **options)


@contextmanager
def answering(answer):
    """Gives an endpoint for what an emulator cannot do. `answer` gives a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = answer(self)
            body = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response_only(status)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
