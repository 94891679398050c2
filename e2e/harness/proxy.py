"""An HTTP proxy in front of MinIO that counts requests, and delays, holds or fails the ones a test picks."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Self
from urllib.parse import unquote

from harness.settings import HOST


@dataclass
class Request:
    method: str
    path: str
    """/bucket/key?query, percent-decoded."""
    headers: Message
    request_bytes: int
    response_bytes: int = 0
    status: int | None = None
    """None until there is an answer."""
    at: float = field(default_factory=time.monotonic)
    """When it arrived."""
    client: str = ""
    """The sender's address, which tells pods apart."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: list[tuple[str, str]]
    body: bytes


def _error(status: int, code: str) -> Response:
    body = f"<Error><Code>{code}</Code><Message>injected by the test</Message></Error>".encode()
    return Response(status, [("Content-Type", "application/xml"), ("Content-Length", str(len(body)))], body)


Forward = Callable[[], Response | None]
Action = Callable[[Forward], Response | None]
"""Decides whether and when a request reaches the store. None closes the connection with no answer."""


@dataclass(frozen=True)
class Match:
    """`method` and `path` are regular expressions; `path` is searched for. The default matches everything."""

    method: str = ".*"
    path: str = ""
    where: Callable[[Request], bool] = lambda _: True

    def __call__(self, request: Request) -> bool:
        return bool(re.fullmatch(self.method, request.method) and re.search(self.path, request.path)) and self.where(
            request
        )


EVERYTHING = Match()


@dataclass
class Rule:
    match: Match
    action: Action
    times: int | None
    hits: int = 0
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def wait(self, timeout: float = 60) -> None:
        """Returns once a request has met this rule; for `hold`, once it is being held."""
        assert self.reached.wait(timeout), f"no request met {self.match} in {timeout} s"

    def release(self) -> None:
        """Ends the rule, and lets go of what it holds."""
        self.released.set()

    def applies(self, request: Request) -> bool:
        return not self.released.is_set() and (self.times is None or self.hits < self.times) and self.match(request)


class FaultProxy:
    """The oldest rule that applies takes a request. `times=None` keeps a rule until it is released."""

    def __init__(self, upstream_port: int) -> None:
        self._upstream_port = upstream_port
        self._rules: list[Rule] = []
        self._requests: list[Request] = []
        self._lock = threading.RLock()  # A Match may look at `requests`.
        self._server = _Server(self)
        self.endpoint = f"http://{HOST}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.reset()
        self._server.shutdown()
        self._server.server_close()

    def delay(self, seconds: float, match: Match = EVERYTHING, *, times: int | None = None) -> Rule:
        def action(forward: Forward) -> Response | None:
            time.sleep(seconds)
            return forward()

        return self.intercept(match, action, times=times)

    def hold(self, match: Match, *, applied: bool = False, times: int | None = 1) -> Rule:
        """Keeps a request from the store, or with `applied` its answer from the client, until `release`.

        A held request goes on to the store even if its sender has died meanwhile, as one in flight would.
        """

        def action(forward: Forward) -> Response | None:
            response = forward() if applied else None
            rule.reached.set()
            rule.released.wait()
            return response if applied else forward()

        rule = Rule(match, action, times)
        self._rules.append(rule)
        return rule

    def fail(
        self,
        match: Match = EVERYTHING,
        *,
        status: int = 500,
        code: str = "InternalError",
        applied: bool = False,
        times: int | None = 1,
    ) -> Rule:
        """Answers with an S3 error. With `applied` the store has done the work all the same."""
        return self._answer(match, _error(status, code), applied, times)

    def throttle(self, share: float, match: Match = EVERYTHING, *, latency: float = 0, seed: int = 1) -> Rule:
        """Answers a random `share` of requests with 503 SlowDown. Every answer is up to `latency` seconds late."""
        random = Random(seed)

        def action(forward: Forward) -> Response | None:
            with self._lock:
                refused, late = random.random() < share, random.uniform(0, latency)
            time.sleep(late)
            return _error(503, "SlowDown") if refused else forward()

        return self.intercept(match, action)

    def reject(self, match: Match = EVERYTHING, *, status: int = 403, code: str = "AccessDenied") -> Rule:
        """Refuses every such request, as a policy or a missing feature would."""
        return self.fail(match, status=status, code=code, times=None)

    def disconnect(self, match: Match = EVERYTHING, *, applied: bool = False, times: int | None = 1) -> Rule:
        return self._answer(match, None, applied, times)

    def _answer(self, match: Match, response: Response | None, applied: bool, times: int | None) -> Rule:
        def action(forward: Forward) -> Response | None:
            if applied:
                forward()
            return response

        return self.intercept(match, action, times=times)

    def intercept(self, match: Match, action: Action, *, times: int | None = None) -> Rule:
        def noted(forward: Forward) -> Response | None:
            rule.reached.set()
            return action(forward)

        rule = Rule(match, noted, times)
        self._rules.append(rule)
        return rule

    def requests(self, match: Match = EVERYTHING) -> list[Request]:
        with self._lock:
            return [request for request in self._requests if match(request)]

    def bytes_uploaded(self, match: Match = EVERYTHING) -> int:
        return sum(request.request_bytes for request in self.requests(match))

    def bytes_downloaded(self, match: Match = EVERYTHING) -> int:
        return sum(request.response_bytes for request in self.requests(match))

    def reset(self) -> None:
        """Releases every rule and forgets the requests seen."""
        with self._lock:
            for rule in self._rules:
                rule.release()
            self._rules.clear()
            self._requests.clear()

    def _serve(self, request: Request, target: str, body: bytes) -> Response | None:
        with self._lock:
            self._requests.append(request)
            rule = next((rule for rule in self._rules if rule.applies(request)), None)
            if rule:
                rule.hits += 1

        def forward() -> Response | None:
            return self._forward(request, target, body)

        response = rule.action(forward) if rule else forward()
        if response:
            request.status, request.response_bytes = response.status, len(response.body)
        return response

    def _forward(self, request: Request, target: str, body: bytes) -> Response | None:
        # Host is signed, so it goes through unchanged.
        with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, self._upstream_port, timeout=120)) as store:
            store.putrequest(request.method, target, skip_host=True, skip_accept_encoding=True)
            for name, value in request.headers.items():
                store.putheader(name, value)
            store.endheaders(body)
            answer = store.getresponse()
            data = answer.read()
            headers = [(k, v) for k, v in answer.getheaders() if k.lower() not in ("connection", "transfer-encoding")]
            if answer.getheader("Content-Length") is None:
                headers.append(("Content-Length", str(len(data))))
            return Response(answer.status, headers, data)
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, proxy: FaultProxy) -> None:
        self.proxy = proxy
        super().__init__((HOST, 0), _Handler)

    def server_bind(self) -> None:
        # The base class looks its own name up, which stalls on a node with no DNS.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # Tests kill clients mid-request.
            super().handle()

    def _read(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        return data

    def _read_body(self) -> bytes:
        """A chunked body keeps its framing, since its header is forwarded too."""
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self._read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while line := self.rfile.readline():
            parts.append(line)
            if size := int(line.split(b";")[0], 16):
                parts.append(self._read(size + 2))
                continue
            while (trailer := self.rfile.readline()).strip():
                parts.append(trailer)
            return b"".join(parts) + b"\r\n"
        raise ConnectionAbortedError

    def _relay(self) -> None:
        body = self._read_body()
        request = Request(self.command, unquote(self.path), self.headers, len(body), client=self.client_address[0])
        response = self.server.proxy._serve(request, self.path, body)
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        for name, value in response.headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay
