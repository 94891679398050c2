"""When a Backup closes a segment, and what a signal does to the open ones."""

import random
import time

import pytest

from harness import manifests as m
from harness.proxy import Match
from harness.records import Record
from harness.waiting import eventually

KIB = 1024
# The most that a record's offset, timestamp and lengths add to its value.
ENVELOPE = 64


def noise(count, size, partitions=1):
    source = random.Random(size)
    return [Record(source.randbytes(size), partition=n % partitions) for n in range(count)]


def text(count):
    source = random.Random(count)
    return [Record.of({"id": n, "page": f"/item/{source.randrange(10**6)}", "ok": True}) for n in range(count)]


def repeated(count):
    return [Record(b"x" * 1000)] * count


def values(archive, topic):
    return [record.value for record in archive.records(topic)]


def row_counts(archive, topic):
    return [segment["rows"] for segment in archive.segments(topic)]


@pytest.mark.parametrize(
    ("size", "limit", "make"),
    [
        pytest.param("1 MiB", 1024 * KIB, lambda: noise(5000, 1000), id="incompressible"),
        pytest.param("64Ki", 64 * KIB, lambda: text(60_000), id="json"),
        pytest.param("16KiB", 16 * KIB, lambda: repeated(80_000), id="very-compressible"),
        pytest.param("64 KiB", 64 * KIB, lambda: repeated(20_000) + noise(300, 1000), id="compressible-then-not"),
        pytest.param("64 KiB", 64 * KIB, lambda: noise(180, 1000) + repeated(20_000), id="noise-then-compressible"),
        pytest.param("100 KB", 100_000, lambda: noise(10, 70_000), id="records-near-the-size"),
        pytest.param("10 KB", 10_000, lambda: noise(4, 50_000), id="records-over-the-size"),
        pytest.param(4096, 4096, lambda: noise(200, 100), id="tiny"),
        pytest.param(1, 1, lambda: noise(5, 10), id="one-byte"),
    ],
)
def test_size_is_stored_size(segmentry, kafka, archive, bucket, size, limit, make):
    topic, records = kafka.create_topic(), make()
    kafka.produce(topic, records)

    segmentry.run([m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic, size=size)]).ok()

    segments = archive.segments(topic)
    stored = [len(bucket.get(segment["uri"])) for segment in segments]
    assert len(segments) >= 3, stored
    # The end of the run closes the last one.
    assert min(stored[:-1]) >= limit, stored
    for segment, length in zip(segments, stored, strict=True):
        one_record = len(records[segment["lastOffset"]].value) + ENVELOPE
        assert length <= max(limit * 1.25, limit + one_record) or segment["rows"] == 1, stored
    assert values(archive, topic) == [record.value for record in records]


def test_default_size_is_100_mib(segmentry, kafka, archive, bucket):
    topic = kafka.create_topic()
    kafka.produce(topic, noise(1040, 128 * KIB))

    status = segmentry.run([m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic)]).ok()["backup"]

    assert (status["records"], status["segments"]) == (1040, 2)
    [first] = bucket.sizes(archive.segments(topic)[0]["uri"]).values()
    assert 100 * KIB * KIB <= first <= 125 * KIB * KIB


def test_timeout_counts_from_the_first_write_whatever_its_timestamp(segmentry, kafka, archive):
    topic = kafka.create_topic(partitions=2)
    year_2001, year_2096 = 10**12, 4 * 10**12

    with segmentry.follow([m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic, timeout=2)]) as backup:
        for closed, timestamp in enumerate([None, year_2001, year_2096], start=1):
            sent = time.monotonic()
            kafka.produce(topic, [Record(b"one", partition=0, timestamp=timestamp)])
            eventually(lambda closed=closed: row_counts(archive, topic) == [1] * closed, "the timeout")
            # Only a lower bound, which a slow machine cannot break.
            assert time.monotonic() - sent >= 2
        backup.terminate().ok()

    assert [segment["partition"] for segment in archive.segments(topic)] == [0, 0, 0]


def test_new_records_do_not_put_the_timeout_off(segmentry, kafka, archive):
    topic, producer = kafka.create_topic(), kafka.producer()

    def trickle():
        producer.produce(topic, b"tick")
        producer.flush()
        return any(rows > 1 for rows in row_counts(archive, topic))

    with segmentry.follow([m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic, timeout=3)]) as backup:
        eventually(trickle, "a segment to close under a steady trickle", interval=0.1)
        backup.terminate().ok()


def test_an_idle_backup_writes_no_segment(segmentry, kafka, archive, bucket):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, [Record(b"one", partition=1)])

    with segmentry.follow([m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic, timeout=1)]) as backup:
        segments = eventually(lambda: archive.segments(topic), "the timeout")
        time.sleep(3)  # Three timeouts, in which nothing must happen.
        backup.terminate().ok()

    assert archive.segments(topic) == segments
    assert [table.num_rows for table in bucket.parquet(archive.location).values()] == [1]


@pytest.fixture
def one_closed_one_open(kafka, any_archive):
    """A record that fills a segment, then ten that do not, with a timeout that never comes."""
    topic, records = kafka.create_topic(), noise(1, 100 * KIB) + noise(10, 10)
    kafka.produce(topic, records)
    manifests = [m.event_hub(kafka.bootstrap), any_archive.storage, m.backup(topic, size="64 KiB", timeout=3600)]
    return topic, [record.value for record in records], manifests


def test_sigterm_commits_open_segments(segmentry, any_archive, one_closed_one_open):
    topic, expected, manifests = one_closed_one_open

    with segmentry.follow(manifests) as backup:
        eventually(lambda: row_counts(any_archive, topic) == [1], "the size to come before the timeout")
        backup.terminate().ok()

    assert row_counts(any_archive, topic) == [1, 10]
    assert values(any_archive, topic) == expected


def test_open_segments_are_read_again_after_sigkill(segmentry, any_archive, one_closed_one_open):
    topic, expected, manifests = one_closed_one_open
    with segmentry.follow(manifests) as backup:
        eventually(lambda: row_counts(any_archive, topic) == [1], "the first segment")
        backup.kill()
    assert row_counts(any_archive, topic) == [1]

    assert segmentry.run(manifests).ok()["backup"]["records"] == 11

    assert values(any_archive, topic) == expected
    segmentry.verify(any_archive.location).ok()


@pytest.mark.parametrize(
    ("path", "applied"),
    [
        pytest.param("/segments/", False, id="during-an-upload"),
        pytest.param("/HEAD", False, id="before-a-commit"),
        pytest.param("/HEAD", True, id="after-an-unanswered-commit"),
    ],
)
def test_sigkill_leaves_no_gap_and_no_duplicate(segmentry, kafka, archive, bucket, proxy, path, applied):
    topic = kafka.create_topic(partitions=3)
    kafka.produce(topic, noise(900, 1000, partitions=3))
    manifests = [
        m.event_hub(kafka.bootstrap),
        m.s3_storage(bucket, endpoint=proxy.endpoint),
        m.backup(topic, size="64 KiB"),
    ]
    # Earlier writes of HEAD only claim the table.
    uploaded = Match("POST|PUT", "/segments/.*uploadId=")
    midway = Match("PUT", path, where=lambda _: len(proxy.requests(uploaded)) >= 2)
    held = proxy.hold(midway, applied=applied)
    with segmentry.follow(manifests) as backup:
        held.wait()
        backup.kill()

    segmentry.run(manifests).ok()
    # The dead process's request arrives after its successor has finished.
    held.release()
    eventually(lambda: all(request.status for request in proxy.requests(Match("PUT", "/HEAD"))), "the late request")

    assert archive.records(topic) == kafka.java.dump(topic)
    segmentry.verify(archive.location).ok()
