"""`partitionCount` and `repartition: ByKey`, against Kafka's Java producer."""

import random
from collections import Counter, defaultdict

import pytest

from harness import manifests as m
from harness.records import Record
from harness.round_trip import failure
from harness.server import unique
from harness.topics import filled_topic, ids, read, recreate
from harness.waiting import eventually


def keyed(count):
    choose = random.Random(1)
    keys = [b"", *(choose.randbytes(length % 23) for length in range(1, 120))]
    return [Record.of({"id": number}, key=choose.choice(keys)) for number in range(count)]


def by_key(records):
    histories = defaultdict(list)
    for record in records:
        histories[record.key].append((record.partition, record.payload["id"]))
    return histories


def task(source, target, config=None, **choice):
    restore = m.restore(**(config or {}))
    restore["spec"]["config"] = {**(config or {}), "topics": [{"source": source, "target": target, **choice}]}
    return restore


def produced(kafka, records, partitions):
    topic = kafka.create_topic(partitions=partitions)
    kafka.java.produce(topic, records)
    return topic


@pytest.mark.parametrize(("before", "after"), [(3, 7), (7, 2), (40, 1)])
def test_each_key_lands_where_the_java_producer_puts_it(trip, kafka, before, after):
    records = keyed(600)
    topic = produced(kafka, records, before)
    trip.backup(topic)

    target, status = trip.restore(topic, {"partitionCount": after, "repartition": "ByKey"})

    assert by_key(read(kafka, target)) == by_key(read(kafka, produced(kafka, records, after)))
    assert (kafka.topics()[target], status["recordsRestored"]) == (after, 600)


def test_kills_repeat_and_lose_nothing_in_fewer_partitions(trip, kafka, segmentry):
    records, target = keyed(900), unique("restored")
    topic = produced(kafka, records, 5)
    trip.backup(topic)
    choice = {"partitionCount": 2, "repartition": "ByKey"}
    slow = task(topic, target, {"rateLimit": {"recordsPerSecond": 100}}, **choice)

    for enough in (200, 450):
        with segmentry.start(trip.manifests(slow)) as restore:
            eventually(lambda: target in kafka.topics() and sum(kafka.end_offsets(target)) > enough)  # noqa: B023
            restore.kill()
    assert trip.run(task(topic, target, **choice)).ok()["restore"]["recordsRestored"] == 900

    assert by_key(read(kafka, target)) == by_key(read(kafka, produced(kafka, records, 2)))
    assert trip.run(task(topic, target, **choice)).ok()["restore"]["finishedEarlier"]


def test_records_with_no_key_are_spread_evenly(trip, kafka):
    topic, target = kafka.create_topic(), kafka.create_topic(partitions=4)
    kafka.produce(topic, [Record(b"x")] * 100)
    trip.backup(topic)

    trip.run(task(topic, target, repartition="ByKey")).ok()

    assert Counter(record.partition for record in read(kafka, target)) == dict.fromkeys(range(4), 25)


def test_generations_keep_their_order(trip, kafka):
    topic = filled_topic(kafka, 12, partitions=6)
    trip.backup(topic)
    recreate(kafka, topic, range(12, 15))
    trip.backup(topic, onTopicRecreated="NewGeneration")

    target, _ = trip.restore(topic, {"partitionCount": 1, "repartition": "ByKey"}, generations="All")

    assert ids(read(kafka, target))[12:] == [12, 13, 14]


def test_keep_creates_the_partitions_and_moves_nothing(trip, kafka):
    topic = filled_topic(kafka, 6, partitions=2)
    trip.backup(topic)

    target, _ = trip.restore(topic, {"partitionCount": 5, "repartition": "Keep"})

    assert (kafka.topics()[target], by_key(read(kafka, target))) == (5, by_key(read(kafka, topic)))


def test_what_cannot_be_done_is_refused_before_anything_is_written(trip, kafka):
    topic, existing, target = filled_topic(kafka, 6, partitions=2), kafka.create_topic(partitions=3), unique("restored")
    trip.backup(topic)

    assert "repartition" in failure(trip.run(task(topic, target, partitionCount=4)), "restore")["message"]
    assert "partitionCount" in trip.run(task(topic, existing, partitionCount=4, repartition="ByKey")).stderr
    assert "partitionCount" in trip.run(task(topic, target, partitionCount=0, repartition="ByKey")).stderr
    assert "consumerGroups" in trip.run(task(topic, target, {"consumerGroups": ["a"]}, repartition="ByKey")).stderr

    assert (target in kafka.topics(), kafka.end_offsets(existing)) == (False, [0, 0, 0])
