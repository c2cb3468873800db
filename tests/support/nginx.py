"""The real nginx, ending TLS in front of some sites."""

import socket
import time

from tests.support.servers import LocalServer, Unavailable, which

SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_folders}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {identity.certificate};
        ssl_certificate_key {identity.key};
        {locations}
    }}
}}
"""
BUFFERS = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"


class Nginx(LocalServer):
    """`sites` maps a prefix such as /rowcall/ to a site. `directives` hold for each of them."""

    def __init__(self, identity, sites, directives=""):
        super().__init__("https")
        self.identity = identity
        self.locations = [
            f"location {prefix} {{ proxy_pass {site.url}/; {directives} }}"
            for prefix, site in sites.items()
        ]
        self.address = f"https://127.0.0.1:{self.url.port}"

    def find_program(self):
        if program := which("nginx", "/usr/sbin"):
            return program
        raise Unavailable("install nginx")

    def initialize(self):
        settings = SETTINGS.format(
            port=self.url.port,
            identity=self.identity,
            temporary_folders=" ".join(f"{name}_temp_path {name};" for name in BUFFERS),
            locations="\n".join(self.locations),
        )
        (self.folder / "nginx.conf").write_text(settings)

    def command(self):
        return [self.program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def wait_until_ready(self):
        deadline = time.monotonic() + 30
        while True:
            try:
                return socket.create_connection(("127.0.0.1", self.url.port)).close()
            except ConnectionRefusedError:
                self.check_alive()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
