"""What a Backup writes, to stores of different habits, and what it keeps on disk meanwhile."""

import random
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.proxy import Match
from harness.records import Record
from harness.round_trip import RoundTrip, holds
from harness.topics import filled_topic, ids, read, without_offsets
from harness.waiting import eventually

MIB = 1 << 20


def test_each_compression_applies_to_new_segments_and_all_restore(trip, kafka):
    codecs = {None: "ZSTD", "zstd": "ZSTD", "lz4": "LZ4", "snappy": "SNAPPY", "gzip": "GZIP", "none": "UNCOMPRESSED"}
    topic = kafka.create_topic()
    for algorithm in codecs:
        kafka.produce(topic, [Record(b"%d" % n + b"x" * 1000) for n in range(20)])
        status = trip.backup(topic, compression=algorithm and {"algorithm": algorithm})

    files = [trip.archive.get(segment["uri"]) for segment in trip.archive.segments(topic)]
    for data, expected in zip(files, codecs.values(), strict=True):
        group = pq.read_metadata(pa.BufferReader(data)).row_group(0).to_dict()
        [value] = [column for column in group["columns"] if column["path_in_schema"] == "_value"]
        assert value["compression"].removesuffix("_RAW") == expected
    assert (status["records"], status["segments"], status["bytes"]) == (120, 6, sum(map(len, files)))
    assert (status["lag"], status["oldestUncommittedSeconds"], holds(status, "CaughtUp")) == (0, 0, True)
    target, _ = trip.restore(topic)
    assert without_offsets(read(kafka, target)) == without_offsets(read(kafka, topic))


@pytest.mark.parametrize("compression", [{"algorithm": "bzip2"}, {"algorithm": "gzip", "quality": 15}], ids=str)
def test_a_compression_that_does_not_exist_is_refused(trip, kafka, compression):
    result = trip.run(m.backup(filled_topic(kafka, 1), compression=compression))

    assert result.code == 1
    assert "compression" in result.output
    assert trip.archive.objects() == []


def test_a_store_that_rejects_checksum_trailers(segmentry, kafka, archive, bucket, proxy):
    def chunked(request):
        return "aws-chunked" in request.headers.get("Content-Encoding", "") or "x-amz-trailer" in request.headers

    refusal = proxy.reject(Match(where=chunked), status=501, code="NotImplemented")
    topic = filled_topic(kafka, 3)

    segmentry.run([m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), m.backup(topic)]).ok()

    assert refusal.hits == 0
    assert ids(archive.records(topic)) == [0, 1, 2]


def test_an_object_lock_bucket(segmentry, kafka, minio, proxy):
    def unchecked(request):
        return not any(name.lower().startswith(("content-md5", "x-amz-checksum-")) for name in request.headers)

    # Amazon S3 asks for this on every write to such a bucket, and MinIO does not.
    proxy.reject(Match("PUT", where=unchecked), status=400, code="InvalidRequest")
    bucket, topic = minio.create_bucket(retention_days=1), filled_topic(kafka, 3)
    manifests = [m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), m.backup(topic)]

    segmentry.run(manifests).ok()
    kafka.produce(topic, [Record.of({"id": 3})])
    segmentry.run(manifests).ok()

    target, _ = RoundTrip(segmentry, kafka, Archive(segmentry, bucket)).restore(topic)
    assert ids(read(kafka, target)) == [0, 1, 2, 3]


def test_the_orphan_of_a_backup_killed_before_its_commit_is_swept(trip, segmentry, kafka, archive, bucket, proxy):
    topic = filled_topic(kafka, 5)
    completed = Match("POST", "/segments/.*uploadId=")
    upload = proxy.hold(completed, applied=True)
    manifests = [m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), m.backup(topic)]
    with segmentry.start(manifests) as backup:
        upload.wait()
        backup.kill()
    [orphan] = bucket.parquet()
    assert archive.segments(topic) == []

    # A sweep deletes only an orphan that an earlier one saw.
    for _ in range(3):
        trip.backup(topic)

    assert archive.records(topic) == read(kafka, topic)
    assert orphan not in bucket.keys()  # noqa: SIM118
    assert ids(map(Record.from_row, bucket.rows())) == [0, 1, 2, 3, 4]
    assert (bucket.unfinished_uploads(), bucket.keys(f"archive/{topic}/uploads/")) == ([], [])


def unlinked_bytes(pid):
    total = 0
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if str(descriptor.readlink()).endswith("(deleted)"):
                    total += descriptor.stat().st_size
    return total


def test_a_backlog_and_a_slow_store_stay_within_the_spool_limit(segmentry, kafka, archive, bucket, proxy):
    topic, source = kafka.create_topic(partitions=12), random.Random(1)
    kafka.produce(topic, [Record(source.randbytes(10_000), partition=n % 12) for n in range(6000)])
    proxy.delay(0.2, Match("PUT", "/segments/"))
    backup = m.backup(topic, spool={"sizeLimit": "16Mi"})
    samples = []

    with segmentry.start([m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), backup]) as run:
        eventually(lambda: samples.append(unlinked_bytes(run.pid)) or not run.running, timeout=180, interval=0.02)
        status = run.wait().ok()["backup"]

    assert 0 < max(samples) <= 16 * MIB
    assert status["rollovers"]["spool"] > 0
    assert archive.records(topic) == read(kafka, topic)
