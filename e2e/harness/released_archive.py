"""What `fixtures/format-1-matching` was written with: its request files, Tables and tasks."""

import hashlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs, unquote, urlparse

from harness import manifests as m
from harness.fixture import FIXTURES
from harness.producers import MockServer
from harness.tables import ingestion

FIXTURE = FIXTURES / "format-1-matching"

COLUMNS = {
    "dates": {"n": "INT"},
    "window": {"n": "INT"},
    "typed": {"born": "TIMESTAMP"},
    "uuids": {"id": "STRING"},
    "lines": {"who": "STRING"},
    "reused-id": {"note": "STRING"},
    "own-ids": {"note": "STRING"},
}
"""By topic. Each has a Table and a task of its own name."""

REQUESTS = {"dates/a.csv": "born\n1990-05-17\n", "dates/b.csv": "n\n2\n"}
WINDOW = "_timestamp BETWEEN '2026-12-22 09:12:00' AND '2026-12-22 09:40:00'"
ANN = "3f2b8c1e-9d4a-4e6f-a1b2-c3d4e5f60718"


def table(topic: str, **more: str) -> m.Manifest:
    columns = list(COLUMNS[topic])
    indexes = {"rangeIndexColumns": columns, "bloomFilterColumns": columns}
    config = ingestion({"who": "splitPart(_value, ' ', 1)"}) if topic == "lines" else None
    return m.table(topic, COLUMNS[topic] | more, name=topic, inverted=columns, index_config=indexes, config=config)


class Inbox(MockServer):
    """The bucket `inbox`, to be read only. A receipt names a file's URI, ETag and time, and here they never vary."""

    def __init__(self) -> None:
        super().__init__()
        self.files = dict(REQUESTS)

    def task(self, topic: str, **spec: Any) -> m.Manifests:
        if "where" in spec:
            return m.purge(name=topic, table=topic, **spec)
        keys = {f"{name}From": m.secret_ref("inbox", "any") for name in ("accessKeyId", "secretAccessKey")}
        s3 = {"bucket": "inbox", "endpoint": self.url, "forcePathStyle": True, **keys}
        task = m.purge(f"s3://inbox/{topic}/", name=topic, table=topic, inputStorage="inbox", **spec)
        return [m.secret("inbox", {"any": "unchecked"}), m.resource("Storage", "inbox", s3=s3), task]

    def _etag(self, key: str) -> str:
        return f'"{hashlib.md5(self.files[key].encode()).hexdigest()}"'

    def answer(self, target: str) -> tuple[int, Mapping[str, str], bytes]:
        url = urlparse(target)
        key = unquote(url.path).removeprefix("/inbox").removeprefix("/")
        if key in self.files:
            headers = {"ETag": self._etag(key), "Last-Modified": "Tue, 01 Dec 2026 00:00:00 GMT"}
            return 200, headers, self.files[key].encode()
        query = parse_qs(url.query)
        if "list-type" not in query:
            return 404, {}, b""
        contents = "".join(
            f"<Contents><Key>{name}</Key><ETag>{self._etag(name)}</ETag><Size>{len(text.encode())}</Size>"
            "<LastModified>2026-12-01T00:00:00.000Z</LastModified></Contents>"
            for name, text in sorted(self.files.items())
            if name.startswith(query.get("prefix", [""])[0])
        )
        return 200, {}, f"<ListBucketResult>{contents}</ListBucketResult>".encode()
