"""`compactKeysAfter` drops only what a later record of the same key replaces."""

import random
from datetime import UTC, datetime

import pytest

from harness import manifests as m
from harness.cli import condition
from harness.records import Record
from harness.round_trip import failure, holds
from harness.topics import commit_group, days_ago, ids, read

# Kafka itself must leave the records, so that the archive has them all.
COMPACTED = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(10**12)}
TASK = m.merge(compactKeysAfter="7d", bucketTimePeriod="36500d")


def change(key, number, age=30, **fields):
    return Record.of({"id": number, **fields}, key=key.encode(), timestamp=days_ago(age))


def changelog(trip, records, config=COMPACTED, **backup):
    topic = trip.kafka.create_topic(config=config)
    trip.kafka.produce(topic, records)
    trip.backup(topic, **backup)
    return topic


def compact(trip, topic):
    return trip.run(m.backup(topic), TASK).ok()["merge"]


def replayed(records):
    return {record.key: record.value for record in records}


def test_replaying_gives_the_same_final_values(trip, kafka, segmentry):
    choose = random.Random(1)
    records = [
        Record(None, key, timestamp=days_ago(30)) if choose.random() < 0.1 else change(key.decode(), number)
        for number in range(600)
        for key in [b"k%d" % choose.randrange(40)]
    ]
    topic = changelog(trip, records, size="2 KiB")
    latest = {record.key: offset for offset, record in enumerate(records)}
    kept = [offset for offset, record in enumerate(records) if record.value is None or latest[record.key] == offset]

    assert compact(trip, topic)["lastRun"]["recordsCompacted"] == len(records) - len(kept)

    assert [record.offset for record in trip.archive.records(topic)] == kept
    target, status = trip.restore(topic)
    assert (replayed(read(kafka, target)), status["offsetsLost"]) == (replayed(records), 0)
    segmentry.verify(trip.archive.location).ok()
    assert compact(trip, topic)["lastRun"]["segmentsMerged"] == 0


def test_recent_records_stay_and_replace_old_ones(trip):
    topic = changelog(trip, [change("a", 0), change("a", 1, age=1), change("a", 2, age=0), change("b", 3)])

    compact(trip, topic)

    assert ids(trip.archive.records(topic)) == [1, 2, 3]


def test_a_group_at_a_dropped_record_goes_on_with_the_next(trip, kafka):
    topic = changelog(trip, [change("a", 0), change("b", 1), change("c", 2), change("b", 3)])
    group = commit_group(kafka, topic, 1)
    trip.backup(topic)

    compact(trip, topic)

    target, _ = trip.restore(topic, consumerGroups=[group])
    assert ids(read(kafka, target, group=group)) == [2, 3]


def test_a_topic_that_kafka_does_not_compact_keeps_all_and_is_named(trip):
    topic = changelog(trip, [change("a", 0), change("a", 1)], config={"retention.ms": "-1"})

    status = compact(trip, topic)

    assert topic in condition(status, "CompactionSkipped")["message"]
    assert ids(trip.archive.records(topic)) == [0, 1]


def test_an_erased_record_replaces_nothing(trip):
    topic = changelog(trip, [change("a", 0, userId=1), change("a", 1, userId=1), change("a", 2, userId=2)])
    trip.archive.put("requests/a.csv", "userId\n2\n")
    trip.run(m.backup(topic), m.purge(trip.archive.uri("requests/"), backup="backup")).ok()
    before = replayed(trip.archive.records(topic))

    compact(trip, topic)

    assert ids(trip.archive.records(topic)) == [1]
    assert replayed(trip.archive.records(topic)) == before


def test_a_purge_brings_back_nothing_that_was_compacted_away(trip):
    topic = changelog(trip, [change("a", 0, userId=1), change("a", 1, userId=2), change("b", 2, userId=3)])
    compact(trip, topic)
    trip.archive.put("requests/a.csv", "userId\n2\n")

    trip.run(m.backup(topic), m.purge(trip.archive.uri("requests/"), backup="backup")).ok()

    assert ids(trip.archive.records(topic)) == [2]
    assert trip.archive.holding(b'"id": 0', b'"id": 1') == []


def test_a_restore_up_to_an_earlier_time_says_that_keys_may_be_missing(trip):
    topic = changelog(trip, [change("a", 0), change("b", 1), change("a", 2, age=1)])
    compact(trip, topic)
    until = datetime.fromtimestamp(days_ago(2) / 1000, UTC).isoformat()

    _, early = trip.restore(topic, filters={"time": {"absolute": {"toDateTime": until}}})
    _, whole = trip.restore(topic)

    assert (holds(early, "KeysCompacted"), holds(whole, "KeysCompacted")) == (True, False)


def test_a_missing_segment_fails_the_run(trip):
    topic = changelog(trip, [change("a", 0), change("a", 1)])
    trip.archive.delete(trip.archive.segments(topic)[0]["uri"])

    assert "is missing" in failure(trip.run(m.backup(topic), TASK), "merge")["message"]


@pytest.mark.parametrize("lost", [False, True])
def test_recover_tells_a_lost_segment_from_compaction(trip, segmentry, lost):
    ages = [30, 30, 30, 20, 20, 10]
    topic = changelog(trip, [change("aabccd"[n], n, age) for n, age in enumerate(ages)], size=1)
    trip.run(m.backup(topic), m.merge(compactKeysAfter="7d")).ok()
    assert ids(trip.archive.records(topic)) == [1, 2, 4, 5]
    if lost:
        trip.archive.delete(trip.archive.segments(topic)[1]["uri"])
    trip.archive.delete(f"{trip.archive.location}/{topic}/HEAD")

    segmentry("recover", trip.archive.location, topic, "--backup", "backup").ok()

    [report] = segmentry.verify(trip.archive.location, "-o", "json").json()
    assert [(gap["firstOffset"], gap["lastOffset"]) for gap in report["gaps"]] == ([(3, 4)] if lost else [])
