"""Kafka 3.9, and migrations between it and 4.3."""

import json

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.kafka import Kafka
from harness.records import Record
from harness.round_trip import RoundTrip, failure
from harness.server import unique
from harness.topics import commit_group, filled_topic, ids, numbered, read, topic_config, without_offsets

REMOVED_IN_4 = "message.timestamp.difference.max.ms"


@pytest.fixture(scope="module")
def old_kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), version="3.9") as server:
        yield server


@pytest.fixture
def old_trip(segmentry, old_kafka, archive):
    return RoundTrip(segmentry, old_kafka, archive)


def varied_topic(kafka):
    """Has a hole from an aborted transaction, and a group that has yet to read the record 7 alone."""
    topic = kafka.create_topic(partitions=2, config={"retention.bytes": "123456789"})
    odd = [Record(None, b"gone", partition=0), Record(b"\xff", None, [("a", b"1"), ("a", None)], 1234, partition=0)]
    first, aborted, last = (numbered(numbers, partitions=2) for numbers in (range(4), [4, 5], [7]))
    kafka.java.produce(topic, ["begin", *odd, *first, "commit", "begin", *aborted, "flush", "abort"], codec="zstd")
    kafka.java.produce(topic, last)
    return topic, commit_group(kafka, topic, 6, 4)


def test_backup_and_restore_on_3_9(old_trip, old_kafka):
    topic, group = varied_topic(old_kafka)
    source = old_kafka.java.dump(topic)

    old_trip.backup(topic)
    target, _ = old_trip.restore(topic, consumerGroups=[group])

    assert len(source) == 7
    assert old_trip.archive.records(topic) == source
    assert without_offsets(old_kafka.java.dump(target)) == without_offsets(source)
    assert ids(read(old_kafka, target, group=group)) == [7]


def test_a_migration_from_3_9_to_4_3_and_back(old_trip, trip, old_kafka, kafka, segmentry, tmp_path):
    topic, group = varied_topic(old_kafka)
    source = without_offsets(old_kafka.java.dump(topic))

    old_trip.backup(topic)
    there, _ = trip.restore(topic, consumerGroups=[group])
    second = Archive(segmentry, tmp_path)
    RoundTrip(segmentry, kafka, second).backup(there)
    back, _ = RoundTrip(segmentry, old_kafka, second).restore(there, consumerGroups=[group])

    for broker, target in ((kafka, there), (old_kafka, back)):
        assert without_offsets(broker.java.dump(target)) == source
        assert ids(read(broker, target, group=group)) == [7]
        assert topic_config(broker, target)["retention.bytes"] == "123456789"


def test_a_config_that_the_target_does_not_know_is_named_and_can_be_left_out(old_trip, trip, old_kafka, kafka):
    topic = filled_topic(old_kafka, 3, config={REMOVED_IN_4: "86400000", "retention.bytes": "123456789"})
    old_trip.backup(topic)
    target = unique("restored")
    restore = m.restore({topic: target})

    assert REMOVED_IN_4 in json.dumps(failure(trip.run(restore), "restore"))

    restore["spec"]["config"]["topics"][0]["configs"] = {REMOVED_IN_4: None}
    trip.run(restore).ok()
    assert ids(kafka.java.dump(target)) == [0, 1, 2]
    assert topic_config(kafka, target)["retention.bytes"] == "123456789"
