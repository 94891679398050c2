"""What archives on Azure Blob and on Google Cloud Storage have in common."""

from abc import ABC, abstractmethod
from typing import Any

from harness import manifests as m
from harness.archive import PREFIX, Archive
from harness.bucket import decoded
from harness.cli import Segmentry
from harness.proxy import FaultProxy
from harness.server import unique
from harness.settings import HOST


class CloudArchive(Archive, ABC):
    """Each subclass gives the commands a key and a local endpoint, so that none asks a metadata service."""

    scheme: str

    def __init__(self, segmentry: Segmentry, port: int) -> None:
        self._segmentry = segmentry
        self.name = unique("bucket")
        self.port = port
        self.origin = f"http://{HOST}:{port}"
        self.location = self.uri(PREFIX)

    @abstractmethod
    def _storage(self, origin: str, key: str | None, fields: dict[str, Any]) -> m.Manifests: ...

    @abstractmethod
    def _write(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def _read(self, key: str) -> bytes: ...

    @abstractmethod
    def _remove(self, key: str) -> None: ...

    @abstractmethod
    def keys(self, prefix: str = "") -> list[str]: ...

    @abstractmethod
    def _copies(self, prefix: str) -> list[tuple[str, bytes]]:
        """Every object, version and snapshot, with its key."""

    @property
    def storage(self) -> m.Manifests:
        return self.storage_with()

    def storage_with(self, *, via: FaultProxy | None = None, key: str | None = None, **fields: Any) -> m.Manifests:
        """`key` is what the Secret `cloud` holds, and `fields` go into `gcs` or `azure`."""
        fields = {"prefix": PREFIX, "permanentDeletes": True, **fields}
        return self._storage(via.endpoint if via else self.origin, key, fields)

    def uri(self, path: str) -> str:
        return f"{self.scheme}://{self.name}/{path}"

    def key(self, uri: str) -> str:
        return uri.removeprefix(self.uri(""))

    def put(self, path: str, data: bytes | str) -> str:
        self._write(self.key(path), data.encode() if isinstance(data, str) else data)
        return self.uri(self.key(path))

    def get(self, uri: str) -> bytes:
        return self._read(self.key(uri))

    def delete(self, uri: str) -> None:
        self._remove(self.key(uri))

    def objects(self) -> list[str]:
        return [self.uri(key) for key in self.keys(f"{PREFIX}/")]

    def holding(self, *needles: bytes) -> list[str]:
        copies = ((key, decoded(data)) for key, data in self._copies(f"{PREFIX}/"))
        return [self.uri(key) for key, data in copies if any(needle in data for needle in needles)]
