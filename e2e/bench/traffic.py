"""What each work moves to and from MinIO, counted by a proxy."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.measure import files_in
from bench.ours import Ours
from bench.results import Results
from bench.servers import Servers
from bench.workload import Workload
from bench.works import NO_MATCH, Work
from harness import manifests as m
from harness.archive import PREFIX
from harness.bucket import Bucket
from harness.cli import Json
from harness.proxy import FaultProxy, Match, Request

TIMEOUT = 3600
LISTING = Match("GET", rf"[?&]prefix={PREFIX}/")
_UPLOAD_BEGINS = Match("POST", r"\.parquet\?uploads")
_UPLOAD_ENDS = Match("POST|DELETE", r"\.parquet\?.*uploadId=")
_SEGMENT_READ = Match("GET", r"\.parquet(\?|$)")


def upload(archive: Path, bucket: Bucket, files: Iterable[Path] | None = None) -> None:
    for path in files_in(archive) if files is None else files:
        if not path.name.startswith("."):
            bucket.put(f"{PREFIX}/{path.relative_to(archive)}", path.read_bytes())


def totals(requests: Sequence[Request]) -> Json:
    """Bytes are those of bodies."""
    return {
        "requests": len(requests),
        "listings": sum(map(LISTING, requests)),
        "downloaded": sum(request.response_bytes for request in requests),
        "uploaded": sum(request.request_bytes for request in requests),
    }


def _overlap(requests: Sequence[Request]) -> Json:
    uploading = most = reads = 0
    for request in requests:
        uploading += _UPLOAD_BEGINS(request) - _UPLOAD_ENDS(request)
        most = max(most, uploading)
        reads += uploading > 0 and _SEGMENT_READ(request)
    return {"most_uploads": most, "reads_during_uploads": reads}


def on_minio(servers: Servers, results: Results, works: Sequence[Work]) -> None:
    ours = Ours(servers, Workload(results.data["events"]))
    purges = [NO_MATCH] if any(work.kind == "purge" for work in works) else []
    for work in [work for work in (*works, *purges) if work.zstd_level is None]:
        bucket = servers.minio.create_bucket()
        if base := ours.base(work):
            upload(base, bucket)
        with FaultProxy(servers.minio.port) as proxy, servers.target_for(work) as target:
            manifests = [*m.s3_storage(bucket, endpoint=proxy.endpoint), *ours.manifests(work, target)]
            ours.reported_rows(work, servers.segmentry.run(manifests, timeout=TIMEOUT).ok())
            requests = proxy.requests()
        sizes = bucket.sizes()
        print(f"{work.name:15} on MinIO: {len(requests):,} requests")
        results.put("minio", work.name, {**totals(requests), **_overlap(requests), "stored": sum(sizes.values())})
        for key in sizes:
            bucket.delete(key)
