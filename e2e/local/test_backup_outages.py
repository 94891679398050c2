"""A running Backup waits for its broker and its store."""

from harness import manifests as m
from harness.proxy import Match
from harness.round_trip import holds
from harness.topics import filled_topic, ids, numbered
from harness.waiting import eventually


def test_a_store_outage_is_waited_out(segmentry, kafka, archive, bucket, proxy):
    topic = filled_topic(kafka, 2)
    storage = m.s3_storage(bucket, endpoint=proxy.endpoint)

    with segmentry.follow([m.event_hub(kafka.bootstrap), storage, m.backup(topic, timeout=1)]) as backup:
        eventually(lambda: archive.segments(topic), "the first segment")
        outage = proxy.reject(status=503, code="ServiceUnavailable")
        kafka.produce(topic, numbered([2, 3]))
        # More than the S3 client retries by itself.
        eventually(lambda: len(proxy.requests(Match(where=lambda r: r.status == 503))) >= 10, "retries")
        outage.release()
        eventually(lambda: ids(archive.records(topic)) == [0, 1, 2, 3], "the rest")
        status = backup.terminate().ok()["backup"]

    assert (status["records"], holds(status, "DataLost")) == (4, False)


def test_a_broker_outage_is_waited_out(trip, segmentry, kafka, archive):
    topic = filled_topic(kafka, 2)

    with segmentry.follow(trip.manifests(m.backup(topic, timeout=1))) as backup:
        eventually(lambda: archive.segments(topic), "the first segment")
        kafka.restart()
        kafka.produce(topic, numbered([2, 3]))
        eventually(lambda: ids(archive.records(topic)) == [0, 1, 2, 3], "the rest")
        status = backup.terminate().ok()["backup"]

    assert (status["records"], holds(status, "DataLost")) == (4, False)
