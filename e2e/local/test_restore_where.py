"""`filters.where` restores what a purge with that `where` would erase."""

import random

import pytest

from harness import manifests as m
from harness.proxy import Match
from harness.records import Record
from harness.round_trip import failure
from harness.server import unique
from harness.topics import commit_group, ids, read


def event(number, **fields):
    return Record.of(
        {"id": number, "customer": {"id": number % 3}, "kind": "ab"[number % 2], **fields}, key=b"%d" % number
    )


def archived(trip, records, *more):
    topic = trip.kafka.create_topic()
    trip.kafka.produce(topic, records)
    trip.run(m.backup(topic), [make(topic) for make in more]).ok()
    return topic


def indexed(topic):
    return [m.table(topic, {"id": "LONG", "kind": "STRING"}, inverted=["id", "kind"]), m.refresh()]


@pytest.mark.parametrize("table", [[], [indexed]], ids=["no-table", "indexed"])
def test_only_what_matches_is_restored_and_the_rest_is_counted(trip, kafka, table):
    topic = archived(trip, [*map(event, range(12)), Record(None, b"gone")], *table)

    for where, expected in [
        ("customer.id = 1", [1, 4, 7, 10]),
        ("kind = 'a' AND id > 5", [6, 8, 10]),
        ("id = 3 OR _key = '8'", [3, 8]),
        ("NOT id < 10", [10, 11]),
    ]:
        target, status = trip.restore(topic, filters={"where": where})
        assert ids(read(kafka, target)) == expected, where
        assert (status["recordsRestored"], status["recordsFiltered"]) == (len(expected), 13 - len(expected))


def test_a_group_goes_on_with_the_next_record_that_matches(trip, kafka):
    topic = archived(trip, map(event, range(12)))
    group = commit_group(kafka, topic, 5)
    trip.backup(topic)

    target, _ = trip.restore(topic, filters={"where": "customer.id = 1"}, consumerGroups=[group])

    assert ids(read(kafka, target, group=group)) == [7, 10]


@pytest.mark.parametrize("table", [[], [indexed]], ids=["no-table", "indexed"])
def test_a_record_that_cannot_be_judged_fails_it_or_is_counted(trip, kafka, table):
    topic, target = archived(trip, [event(7), Record(b'{"id": 7, "cut sh'), event(7)], *table), unique("restored")

    status = failure(trip.run(m.restore({topic: target}, filters={"where": "id = 7"})), "restore")
    assert ("offset 1" in status["message"], "onUndecodable" in status["message"]) == (True, True)

    status = trip.run(m.restore({topic: target}, filters={"where": "id = 7", "onUndecodable": "Report"})).ok()[
        "restore"
    ]
    assert (ids(read(kafka, target)), status["undecodableRecords"]) == ([7, 7], 1)


def test_a_value_that_its_column_cannot_hold_is_not_passed_by(trip, kafka):
    topic = archived(trip, [event(1), event(2, id=2**70)], indexed)

    target, _ = trip.restore(topic, filters={"where": "id > 5"})

    assert ids(read(kafka, target)) == [2**70]


@pytest.mark.parametrize(("where", "named"), [("custmer.id = 1", "customer.id"), ("id =", "where"), ("1 = 1", "where")])
def test_a_mistake_fails_before_anything_is_written(trip, kafka, where, named):
    topic, target = archived(trip, map(event, range(3))), unique("restored")

    result = trip.run(m.restore({topic: target}, filters={"where": where}))

    assert (result.code != 0, named in result.stderr, target in kafka.topics()) == (True, True, False)


def test_an_index_spares_most_of_the_reading(trip, kafka, segmentry, bucket, proxy):
    noise, target = random.Random(1), unique("restored")
    topic = archived(trip, (event(number, pad=noise.randbytes(5000).hex()) for number in range(4000)), indexed)
    restore = m.restore({topic: target}, filters={"where": "id = 5"})

    segmentry.run([m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), restore]).ok()

    assert ids(read(kafka, target)) == [5]
    stored = sum(segment["bytes"] for segment in trip.archive.segments(topic))
    assert proxy.bytes_downloaded(Match("GET", r"\.parquet")) < stored / 2
