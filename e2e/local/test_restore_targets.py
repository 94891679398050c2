"""A target keeps what is restored into it, or is refused before anything is written."""

from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from harness import manifests as m
from harness.records import Record
from harness.round_trip import RoundTrip, failure, holds
from harness.server import unique
from harness.topics import consumer, days_ago, filled_topic, ids, numbered, read, set_config, topic_config
from harness.waiting import eventually

DAY = 86_400_000


def restore_to(trip, topic, target, **choice):
    restore = m.restore({topic: target})
    restore["spec"]["config"]["topics"][0].update(choice)
    return trip.run(restore)


@pytest.fixture
def aged(trip, kafka):
    """An archived topic that keeps records for a day, and whose 100 records are ten days old."""
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(range(100), timestamp=days_ago(10)))
    trip.backup(topic)
    set_config(kafka, topic, "retention.ms", str(DAY))
    trip.backup(topic)
    return topic


def test_old_records_outlast_kafkas_retention_by_a_whole_period(segmentry, archive, start_kafka, aged):
    eager = start_kafka(settings={"log.retention.check.interval.ms": "200", "log.initial.task.delay.ms": "0"})

    target, status = RoundTrip(segmentry, eager, archive).restore(aged)

    witness = eager.create_topic(config={"retention.ms": str(DAY)})
    eager.produce(witness, numbered([0], timestamp=days_ago(10)))
    with closing(consumer(eager)) as client:
        eventually(lambda: client.get_watermark_offsets(TopicPartition(witness, 0))[0], "Kafka's retention to run")
    assert ids(read(eager, target)) == list(range(100))
    assert int(topic_config(eager, target)["retention.ms"]) >= 11 * DAY
    assert "retention.ms" in status["changedConfigs"][0]
    assert "retention.ms" in status["message"]


def test_a_size_limit_that_the_records_pass_is_raised(trip, kafka):
    topic = filled_topic(kafka, 200)
    trip.backup(topic)
    set_config(kafka, topic, "retention.bytes", "100")
    trip.backup(topic)

    target, _ = trip.restore(topic)

    assert int(topic_config(kafka, target)["retention.bytes"]) > 2000


@pytest.mark.parametrize(
    ("name", "value"), [("retention.ms", str(DAY)), ("retention.bytes", "100"), ("cleanup.policy", "compact")]
)
def test_an_existing_target_that_would_delete_records_is_refused_until_that_is_accepted(trip, kafka, aged, name, value):
    target = kafka.create_topic(config={name: value})

    refused = failure(restore_to(trip, aged, target), "restore")

    assert f"{name}={value}" in refused["message"]
    assert kafka.end_offsets(target) == [0]
    assert holds(restore_to(trip, aged, target, configs={name: value}).ok()["restore"], "TargetRetention")


def test_another_number_of_partitions_needs_repartition(trip, kafka):
    topic, target = filled_topic(kafka, 6, partitions=2), kafka.create_topic(partitions=3)
    trip.backup(topic)

    assert "repartition to ByKey or Keep" in failure(restore_to(trip, topic, target), "restore")["message"]
    assert kafka.end_offsets(target) == [0, 0, 0]

    restore_to(trip, topic, target, repartition="Keep").ok()
    assert [record.partition for record in read(kafka, target)] == [0, 0, 0, 1, 1, 1]


def test_a_record_with_no_key_returns_to_a_topic_that_has_become_compacted(trip, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record.of({"id": 0}), Record.of({"id": 1}, key=b"1")])
    trip.backup(topic)
    set_config(kafka, topic, "cleanup.policy", "compact")
    trip.backup(topic)

    target, _ = trip.restore(topic)

    assert (ids(read(kafka, target)), topic_config(kafka, target)["cleanup.policy"]) == ([0, 1], "compact")


def test_a_config_that_the_target_refuses_is_named_and_can_be_changed_or_left_out(trip, kafka):
    topic = filled_topic(kafka, 2, config={"segment.jitter.ms": "5", "flush.ms": "7000"})
    trip.backup(topic)
    target = unique("restored")

    refused = failure(restore_to(trip, topic, target, configs={"flush.ms": "soon"}), "restore")
    restore_to(trip, topic, target, configs={"flush.ms": 9000, "segment.jitter.ms": None}).ok()

    assert "flush.ms" in refused["message"]
    assert "topics[].configs" in refused["message"]
    configs = topic_config(kafka, target)
    assert (configs["flush.ms"], configs["segment.jitter.ms"]) == ("9000", "0")


def test_small_records_ask_for_no_large_message_size(segmentry, trip, kafka):
    """Confluent Cloud and MSK Serverless refuse more than 8 MiB."""
    topic, target = filled_topic(kafka, 400), unique("restored")
    trip.backup(topic)

    with segmentry.start(trip.manifests(m.restore({topic: target}, rateLimit={"recordsPerSecond": 50}))):
        eventually(lambda: read(kafka, target), "the first transaction")
        assert int(topic_config(kafka, target)["max.message.bytes"]) < 2 << 20
