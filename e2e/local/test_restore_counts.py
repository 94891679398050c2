"""A Restore's success rests on a count, and it says what it could not give back."""

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from harness import manifests as m
from harness.purging import Topic
from harness.purging import ids as request_for
from harness.records import Record
from harness.round_trip import RoundTrip, failure, holds
from harness.server import unique
from harness.topics import days_ago, filled_topic, ids, numbered, read, recreate, without_offsets
from harness.waiting import eventually

SLOWLY = {"recordsPerSecond": 100}


def sides(status):
    return [status[f"records{name}"] for name in ("Archived", "Restored", "Filtered", "Purged")]


def test_status_shows_both_sides_of_the_count(trip, kafka):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(
        topic, [*numbered(range(4), partitions=2, timestamp=days_ago(4000)), *numbered(range(4, 10), partitions=2)]
    )
    trip.backup(topic)

    _, status = trip.restore(topic, filters={"time": {"absolute": {"fromDateTime": "2020-01-01T00:00:00Z"}}})

    assert sides(status) == [10, 6, 4, 0]


def test_a_gap_is_counted_and_said(trip, kafka):
    topic = filled_topic(kafka, 2)
    trip.backup(topic)
    kafka.produce(topic, numbered(range(2, 7)))
    kafka.delete_records(topic, before=5)
    trip.backup(topic)

    _, status = trip.restore(topic)
    _, after_the_gap = trip.restore(topic, {"partitions": [{"number": 0, "restoreFromOffset": 5}]})

    assert (status["offsetsLost"], holds(status, "DataLost"), after_the_gap["offsetsLost"]) == (3, True, 0)
    assert "3 offsets were lost" in status["message"]


def test_several_generations_with_records_need_a_choice(trip, kafka):
    topic, refused_target = filled_topic(kafka, 50), unique("restored")
    trip.backup(topic)
    recreate(kafka, topic, [50, 51])
    trip.backup(topic, onTopicRecreated="NewGeneration")

    message = failure(trip.run(m.restore({topic: refused_target})), "restore")["message"]

    assert "generation 1 has 50 records, from 20" in message
    assert "generation 2 has 2 records, from 20" in message
    assert refused_target not in kafka.topics()
    assert ids(read(kafka, trip.restore(topic, generations="Latest")[0])) == [50, 51]
    assert ids(read(kafka, trip.restore(topic, generations="All")[0])) == list(range(52))


def test_a_finished_restore_says_that_it_wrote_nothing_now(trip, kafka):
    topic = filled_topic(kafka, 3)
    trip.backup(topic)
    restore = m.restore({topic: unique("restored")})
    assert "finishedEarlier" not in trip.run(restore).ok()["restore"]
    for segment in trip.archive.segments(topic):
        trip.archive.delete(segment["uri"])

    status = trip.run(restore).ok()["restore"]

    assert f"finished earlier, at {status['finishedEarlier']}, and wrote nothing now" in status["message"]


@pytest.fixture
def half_done(segmentry, trip, kafka):
    """A topic of two partitions, its target, and the Restore between them, which was stopped on its way."""
    topic, target = filled_topic(kafka, 400, partitions=2), unique("restored")
    trip.backup(topic, size="3 KiB")
    restore = m.restore({topic: target}, rateLimit=SLOWLY)
    with segmentry.start(trip.manifests(restore)) as first:
        eventually(lambda: read(kafka, target), "the first transaction", interval=0.05)
        assert first.terminate().code != 0
    return topic, target, m.restore({topic: target})


def test_a_head_that_is_rebuilt_under_a_restore_repeats_no_record(segmentry, trip, kafka, half_done):
    topic, target, restore = half_done
    trip.archive.delete(trip.archive.uri(f"archive/{topic}/HEAD"))
    segmentry("recover", trip.archive.location, topic, "--backup", "backup").ok()

    assert sides(trip.run(restore).ok()["restore"]) == [400, 400, 0, 0]
    assert ids(read(kafka, target)) == ids(read(kafka, topic))


def cursors_group(kafka, target):
    for group in kafka.admin.list_consumer_groups().result(60).valid:
        [offsets] = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group.group_id)]).values()
        if any(position.topic == target for position in offsets.result(60).topic_partitions):
            return group.group_id
    raise AssertionError(f"no group has offsets of {target}")


@pytest.mark.parametrize("partition", [0, 1])
def test_an_expired_cursor_skips_no_partition(trip, kafka, half_done, partition):
    topic, target, restore = half_done
    was_begun = any(record.partition == partition for record in read(kafka, target))
    expire = ("--delete-offsets", "--group", cursors_group(kafka, target), "--topic", f"{target}:{partition}")
    kafka.tool("consumer.group.ConsumerGroupCommand", *expire)

    result = trip.run(restore)

    if was_begun:
        assert f"cursor of partition {partition}" in failure(result, "restore")["message"]
    else:
        assert (result.code, ids(read(kafka, target))) == (0, ids(read(kafka, topic)))


def test_a_restore_waits_for_a_request_that_failed_on_its_way_and_not_for_one_never_accepted(
    segmentry, kafka, tmp_path
):
    topic = Topic(segmentry, tmp_path, kafka)
    trip = RoundTrip(segmentry, kafka, topic.archive)
    topic.produce(1, 2, Record(b"\xff user 2"))
    topic.request(b"\x00\x01")
    assert topic.purge().code == 1
    trip.restore(topic.name)

    topic.request(request_for(2))
    assert topic.purge().code == 1
    held = trip.run(m.restore({topic.name: unique("restored")}))

    assert (held.code, "failed part of the way" in held["restore"]["message"]) == (1, True)
    assert trip.restore(topic.name, waitForPurges=False)[1]["recordsRestored"] == 2


def test_a_restore_waits_for_a_persistent_request_that_is_behind(segmentry, kafka, tmp_path):
    topic = Topic(segmentry, tmp_path, kafka)
    topic.produce(1, 2)
    topic.request(request_for(2))
    topic.purge(persistent=True).ok()
    topic.produce(2, 3)
    target = unique("restored")

    held = topic.run(m.restore({topic.name: target}))
    topic.run(topic.task(persistent=True), m.restore({topic.name: target})).ok()

    assert (held.code, "is persistent" in held["restore"]["message"]) == (1, True)
    assert [record.payload["userId"] for record in read(kafka, target)] == [1, 3]


def test_the_documented_disaster_recovery_works_under_run(segmentry, trip, kafka, start_kafka):
    topic = filled_topic(kafka, 10, partitions=2)
    trip.backup(topic)
    new = RoundTrip(segmentry, start_kafka(), trip.archive)

    new.run(m.backup(topic, onTopicRecreated="NewGeneration"), m.restore()).ok()

    assert without_offsets(read(new.kafka, topic)) == without_offsets(read(kafka, topic))
