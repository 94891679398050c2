"""A small JSON server behind a private authority."""

import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from harness.certificates import Certificate
from harness.settings import HOST


@dataclass(frozen=True)
class Call:
    target: str
    headers: Message
    body: bytes


@contextmanager
def serve_https(
    answer: Callable[[Call], tuple[int, Any]], certificate: Certificate, clients_of: Certificate | None = None
) -> Iterator[str]:
    """Gives its URL. With `clients_of`, a client needs a certificate from that authority."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, value = answer(
                Call(self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            )
            body = json.dumps(value).encode()
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.pem, certificate.key)
    if clients_of:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(clients_of.pem)
    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"https://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
