"""An HTTP proxy and a SOCKS 5 proxy on loopback, which lead every name to a loopback port."""

import os
import select
import socket
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

# Names under this one are looked up nowhere: see `without_network`.
HOST = "service.example"


def without_network(monkeypatch, names=None):
    """Clear the proxy settings, and answer look-ups from `names`, so that none leaves the host."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    plain = socket.getaddrinfo

    def look_up(host, *more, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if (address := {"127.0.0.1": name, **(names or {})}.get(name)) is None:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return plain(address, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)


class _Relaying(BaseRequestHandler):
    def handle(self):
        client = self.request
        first = client.recv(65_536)
        if first[:1] == b"\x05":
            client.sendall(b"\x05\x00")
            host = client.recv(512)[5:-2].decode()
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            first = b""
        elif first.startswith(b"CONNECT"):
            host = first.split()[1].decode().partition(":")[0]
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            first = b""
        else:
            host = urlsplit(first.split()[1].decode()).hostname
        self.server.hosts.append(host)
        with socket.create_connection(("127.0.0.1", self.server.target)) as far:
            far.sendall(first)
            while data := (ready := select.select([client, far], [], [])[0][0]).recv(65_536):
                (far if ready is client else client).sendall(data)


class Relay(ThreadingTCPServer):
    """It speaks both protocols. `hosts` are the names that it was asked for."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.target, self.hosts = target_port, []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
