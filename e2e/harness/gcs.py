"""A mock of Google Cloud Storage's XML API. No emulator that was examined takes generation conditions on that API.

It shows that Segmentry sends what the API asks for, as this file understands it, and not that Google accepts it.
"""

import json
import threading
import time
from base64 import urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import manifests as m
from harness.cli import Segmentry
from harness.clouds import CloudArchive
from harness.settings import HOST

PAGE = 3
"""Small, so that most listings have several pages."""

Answer = tuple[int, dict[str, str], bytes]


class ServiceAccount:
    def __init__(self) -> None:
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        pem = self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        identity = {"type": "service_account", "client_email": "e2e@example.com", "private_key_id": "1"}
        self.key_file = json.dumps({**identity, "private_key": pem}, indent=2)

    def signed(self, token: str) -> bool:
        claims, _, signature = token.rpartition(".")
        with suppress(InvalidSignature, ValueError):
            self._key.public_key().verify(
                urlsafe_b64decode(signature + "=="), claims.encode(), padding.PKCS1v15(), SHA256()
            )
            return True
        return False


@dataclass(frozen=True)
class Object:
    data: bytes
    generation: int = field(default_factory=lambda: time.time_ns() // 1000)

    @property
    def etag(self) -> str:
        return f'"{md5(self.data).hexdigest()}"'

    @property
    def headers(self) -> dict[str, str]:
        modified = formatdate(self.generation // 10**6, usegmt=True)
        return {"ETag": self.etag, "Last-Modified": modified, "x-goog-generation": str(self.generation)}

    def listed(self, key: str) -> str:
        modified = datetime.fromtimestamp(self.generation / 1e6, UTC).isoformat(timespec="milliseconds")
        details = f"<LastModified>{modified}</LastModified><ETag>{self.etag}</ETag><Size>{len(self.data)}</Size>"
        return f"<Contents><Key>{escape(key)}</Key>{details}</Contents>"


@dataclass
class GcsBucket:
    versioned: bool = False
    soft_delete_seconds: int = 0
    live: dict[str, Object] = field(default_factory=dict)
    noncurrent: list[tuple[str, Object]] = field(default_factory=list)

    def remove(self, key: str) -> None:
        if (old := self.live.pop(key, None)) and self.versioned:
            self.noncurrent.append((key, old))

    def write(self, key: str, data: bytes) -> Object:
        self.remove(key)
        self.live[key] = Object(data)
        return self.live[key]

    def versions(self) -> list[tuple[str, Object]]:
        return [*self.live.items(), *self.noncurrent]

    def read(self, key: str, generation: str | None, span: str | None) -> Answer:
        found = self.live.get(key)
        if generation:
            found = next((v for name, v in self.versions() if (name, v.generation) == (key, int(generation))), None)
        if not found:
            return _error(404, "NoSuchKey")
        if not span:
            return 200, found.headers, found.data
        first, last = map(int, span.removeprefix("bytes=").split("-"))
        if not (part := found.data[first : last + 1]):
            return _error(416, "InvalidRange")
        return 206, {**found.headers, "Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(found.data)}"}, part

    def page(self, query: dict[str, str]) -> Answer:
        prefix, items = query.get("prefix", ""), {}
        for key, found in self.live.items():
            if not key.startswith(prefix):
                continue
            if "delimiter" in query and (end := key.find(query["delimiter"], len(prefix)) + 1):
                items[key[:end]] = f"<CommonPrefixes><Prefix>{escape(key[:end])}</Prefix></CommonPrefixes>"
            else:
                items[key] = found.listed(key)
        names = sorted(name for name in items if name > bytes.fromhex(query.get("continuation-token", "")).decode())
        body = "".join(items[name] for name in names[:PAGE])
        if len(names) > PAGE:
            body += f"<NextContinuationToken>{names[PAGE - 1].encode().hex()}</NextContinuationToken>"
        return 200, {}, f"<ListBucketResult>{body}</ListBucketResult>".encode()


def _error(status: int, code: str) -> Answer:
    return status, {}, f"<Error><Code>{code}</Code><Message>said the mock</Message></Error>".encode()


class GcsMock(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Handler)
        self.account = ServiceAccount()
        self.buckets: dict[str, GcsBucket] = {}
        self.lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: GcsMock

    def _answer(self, body: bytes) -> Answer:
        path, _, query_text = self.path.partition("?")
        name, _, key = unquote(path[1:]).partition("/")
        query = dict(parse_qsl(query_text))
        if not self.server.account.signed(self.headers.get("Authorization", "").removeprefix("Bearer ")):
            return _error(401, "AuthenticationRequired")
        if name == "storage" and (described := self.server.buckets.get(key.removeprefix("v1/b/"))):
            policy = {"retentionDurationSeconds": str(described.soft_delete_seconds)}
            return 200, {}, json.dumps({"softDeletePolicy": policy}).encode()
        if not (bucket := self.server.buckets.get(name)):
            return _error(404, "NoSuchBucket")
        if self.command in ("GET", "HEAD"):
            return bucket.read(key, query.get("generation"), self.headers["Range"]) if key else bucket.page(query)
        current = bucket.live.get(key)
        if self.command == "DELETE" and not current:
            return _error(404, "NoSuchKey")
        if self.headers["x-goog-if-generation-match"] not in (None, str(current.generation if current else 0)):
            return _error(412, "PreconditionFailed")
        if self.command == "PUT":
            return 200, bucket.write(key, body).headers, b""
        bucket.remove(key)
        return 204, {}, b""

    def _serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if len(sent := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        with self.server.lock:
            status, headers, body = self._answer(sent)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # Tests kill clients mid-request.
            super().handle()

    do_GET = do_HEAD = do_PUT = do_DELETE = _serve


class GcsArchive(CloudArchive):
    """An archive in a new bucket."""

    scheme = "gs"

    def __init__(self, segmentry: Segmentry, server: GcsMock) -> None:
        super().__init__(segmentry, server.server_port)
        self.key_file = server.account.key_file
        self.bucket = server.buckets[self.name] = GcsBucket()
        self._lock = server.lock
        segmentry.environment.update(GOOGLE_BASE_URL=self.origin, GOOGLE_SERVICE_ACCOUNT_KEY=self.key_file)

    def _storage(self, origin: str, key: str | None, fields: dict[str, Any]) -> m.Manifests:
        spec = {
            "bucket": self.name,
            "endpoint": origin,
            "serviceAccountKeyFrom": m.secret_ref("cloud", "key"),
            **fields,
        }
        return [m.secret("cloud", {"key": key or self.key_file}), m.resource("Storage", "sink", gcs=spec)]

    def _write(self, key: str, data: bytes) -> None:
        with self._lock:
            self.bucket.write(key, data)

    def _read(self, key: str) -> bytes:
        return self.bucket.live[key].data

    def _remove(self, key: str) -> None:
        with self._lock:
            self.bucket.remove(key)

    def keys(self, prefix: str = "") -> list[str]:
        with self._lock:
            return sorted(key for key in self.bucket.live if key.startswith(prefix))

    def _copies(self, prefix: str) -> list[tuple[str, bytes]]:
        with self._lock:
            return [(key, found.data) for key, found in self.bucket.versions() if key.startswith(prefix)]
