"""What HTTPS_PROXY names: a proxy that takes CONNECT."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from socketserver import StreamRequestHandler, ThreadingTCPServer

from harness.settings import HOST


@dataclass(frozen=True)
class Tunnel:
    url: str
    targets: list[str] = field(default_factory=list)
    """The host:port of each CONNECT."""


@contextmanager
def tunnel_to(port: int) -> Iterator[Tunnel]:
    """Whatever a client asks for, it is connected to this local port."""

    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError):
                words = self.rfile.readline().decode().split()
                while self.rfile.readline().strip():
                    pass
                if words[:1] != ["CONNECT"]:
                    self.wfile.write(b"HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\n\r\n")
                    return
                tunnel.targets.append(words[1])
                with socket.create_connection((HOST, port)) as upstream:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    _relay(self.connection, upstream)

    with ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        tunnel = Tunnel(f"http://{HOST}:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield tunnel
        finally:
            server.shutdown()


def _relay(one: socket.socket, other: socket.socket) -> None:
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (other if source is one else one).sendall(data)
