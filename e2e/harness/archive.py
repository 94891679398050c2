"""An archive in a bucket or a directory. The binary says which segments are live; pyarrow reads them."""

from pathlib import Path
from urllib.parse import unquote, urlparse

from botocore.exceptions import ClientError

from harness import manifests
from harness.bucket import Bucket, Row, decoded, read_parquet
from harness.cli import Json, Segmentry
from harness.records import Record

PREFIX = "archive"


class Archive:
    def __init__(self, segmentry: Segmentry, place: Bucket | Path) -> None:
        self._segmentry = segmentry
        self._place = place
        self.location = str(place / PREFIX) if isinstance(place, Path) else place.uri(PREFIX)
        """What the commands take as ARCHIVE."""

    @property
    def storage(self) -> manifests.Manifests:
        """The Storage `sink`, with its Secret if it needs one."""
        if isinstance(self._place, Path):
            return manifests.directory_storage(self._place / PREFIX)
        return manifests.s3_storage(self._place, prefix=PREFIX)

    def uri(self, path: str) -> str:
        """The URI of an input file or directory, which lies beside the archive."""
        return f"file://{self._place}/{path}" if isinstance(self._place, Path) else self._place.uri(path)

    def put(self, path: str, data: bytes | str) -> str:
        """Writes a file by its URI, or by its path beside the archive. Returns its URI."""
        uri = path if "://" in path else self.uri(path)
        if isinstance(self._place, Bucket):
            return self._place.put(uri, data)
        _path(uri).parent.mkdir(parents=True, exist_ok=True)
        _path(uri).write_bytes(data.encode() if isinstance(data, str) else data)
        return uri

    def get(self, uri: str) -> bytes:
        return _path(uri).read_bytes() if isinstance(self._place, Path) else self._place.get(uri)

    def delete(self, uri: str) -> None:
        if isinstance(self._place, Path):
            _path(uri).unlink()
        else:
            self._place.delete(uri)

    def objects(self) -> list[str]:
        """The URI of every current object in the archive, live or not."""
        if isinstance(self._place, Path):
            return sorted(f"file://{path}" for path in (self._place / PREFIX).rglob("*") if path.is_file())
        return [self._place.uri(key) for key in self._place.keys(f"{PREFIX}/")]

    def holding(self, *needles: bytes) -> list[str]:
        """The objects in any version of which one of `needles` appears, raw or decoded."""
        if isinstance(self._place, Bucket):
            return [self._place.uri(version.key) for version in self._place.holding(*needles, prefix=f"{PREFIX}/")]
        contents = ((uri, decoded(self.get(uri))) for uri in self.objects())
        return [uri for uri, data in contents if any(needle in data for needle in needles)]

    def segments(self, table: str) -> list[Json]:
        return self._segmentry.segments(self.location, table)

    def rows(self, table: str) -> list[Row]:
        """Live rows by partition and offset, each with its `_partition` added."""
        segments = self.segments(table)
        try:
            return [
                {**row, "_partition": segment["partition"]}
                for segment in segments
                for row in read_parquet(self.get(segment["uri"])).to_pylist()
            ]
        except (FileNotFoundError, ClientError):
            # A running task may have replaced a segment since it was listed.
            if self.segments(table) == segments:
                raise
            return self.rows(table)

    def records(self, table: str) -> list[Record]:
        """Comparable with `kafka.java.dump(topic)`."""
        return [Record.from_row(row, row["_partition"]) for row in self.rows(table)]


def _path(uri: str) -> Path:
    return Path(unquote(urlparse(uri).path))
