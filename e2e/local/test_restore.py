"""What a Restore takes from the archive, and what it asks of its target."""

import random
import time
from dataclasses import replace

import pytest

from harness import manifests as m
from harness.cli import condition
from harness.records import Record
from harness.round_trip import failure, holds
from harness.server import unique
from harness.topics import filled_topic, ids, numbered, read, topic_config, without_offsets

NEW_YEAR_2026 = 1_767_225_600_000


@pytest.fixture
def topic(trip, kafka):
    """Archived: ids 0 to 9 over two partitions, a second apart from the start of 2026."""
    topic = kafka.create_topic(partitions=2)
    records = numbered(range(10), partitions=2, headers=[("h", b"1")])
    kafka.produce(topic, [replace(record, timestamp=NEW_YEAR_2026 + n * 1000) for n, record in enumerate(records)])
    trip.backup(topic)
    return topic


def test_by_default_every_topic_returns_under_its_name_with_its_partitions_and_configs(trip, kafka):
    config = {"cleanup.policy": "compact", "max.message.bytes": "2000000", "min.compaction.lag.ms": "3600000"}
    full, empty = filled_topic(kafka, 6, partitions=3, config=config), kafka.create_topic(partitions=2)
    records = read(kafka, full)
    trip.backup(full, empty)
    kafka.delete_topic(full)
    kafka.delete_topic(empty)

    status = trip.run(m.restore()).ok()["restore"]

    assert (kafka.topics()[full], kafka.topics()[empty]) == (3, 2)
    assert topic_config(kafka, full).items() >= config.items()
    assert without_offsets(read(kafka, full)) == without_offsets(records)
    assert (status["phase"], status["recordsRestored"], holds(status, "Complete")) == ("Succeeded", 6, True)
    assert status["startTime"] <= status["completionTime"]
    assert not holds(status, "TargetRetention")
    assert not holds(status, "RangesRemoved")


def test_a_restore_is_a_draft_until_it_is_enabled(trip, kafka, topic):
    target = unique("restored")

    assert trip.run(m.restore({topic: target}, enabled=None)).ok()["restore"]["phase"] == "Draft"

    assert target not in kafka.topics()


def test_a_time_window_includes_its_start_and_not_its_end(trip, kafka, topic):
    def restored(**window):
        return sorted(ids(read(kafka, trip.restore(topic, filters={"time": {"absolute": window}})[0])))

    assert restored(fromDateTime="2026-01-01T00:00:03Z", toDateTime="2026-01-01T01:00:06+01:00") == [3, 4, 5]
    assert restored(fromDateTime="2026-01-01T00:00:07.001Z") == [8, 9]
    assert restored(toDateTime="2026-01-01T00:00:00Z") == []


def test_offset_ranges_and_chosen_partitions(trip, kafka, topic):
    middle = {"number": 1, "restoreFromOffset": 1, "restoreUntilOffset": 3}

    one, status = trip.restore(topic, {"partitions": [middle]})
    both, _ = trip.restore(topic, {"partitions": [{"number": 0, "restoreFromOffset": 4}, {"number": 1}]})

    assert [(record.partition, record.payload["id"]) for record in read(kafka, one)] == [(1, 3), (1, 5)]
    assert status["recordsRestored"] == 2
    assert ids(read(kafka, both)) == [8, 1, 3, 5, 7, 9]


def test_the_legacy_offset_header_comes_after_the_others(trip, kafka, topic):
    target, _ = trip.restore(topic, legacyOffsetHeader="old-offset")

    expected = [(("h", b"1"), ("old-offset", b"%d" % record.offset)) for record in read(kafka, topic)]
    assert [record.headers for record in read(kafka, target)] == expected


def test_segments_starting_at_9_10_and_100_return_in_that_order(trip, kafka):
    topic = filled_topic(kafka, 9)
    kafka.delete_records(topic, before=9)
    for numbers in (range(9, 10), range(10, 100), range(100, 105)):
        kafka.produce(topic, numbered(numbers))
        trip.backup(topic)
    assert [segment["firstOffset"] for segment in trip.archive.segments(topic)] == [9, 10, 100]

    target, _ = trip.restore(topic)

    assert ids(read(kafka, target)) == list(range(9, 105))


def test_rows_that_a_table_hides_are_restored(trip, kafka):
    topic = filled_topic(kafka, 4)
    hide = {"ingestionConfig": {"filterConfig": {"filterFunction": "id < 2"}}}
    trip.run(m.table(topic, {"id": "LONG"}, config=hide), m.backup(topic)).ok()
    assert trip.segmentry.count(trip.archive.location, topic) == 2

    target, _ = trip.restore(topic)

    assert ids(read(kafka, target)) == [0, 1, 2, 3]


@pytest.mark.parametrize("limit", [{"recordsPerSecond": 20}, {"bytesPerSecond": "20 KB"}], ids=["records", "bytes"])
def test_the_rate_limit_is_for_all_partitions_together(trip, kafka, limit):
    topic = kafka.create_topic(partitions=4)
    kafka.produce(topic, [Record(bytes(1000), partition=n % 4) for n in range(80)])
    trip.backup(topic)
    started = time.monotonic()

    _, status = trip.restore(topic, rateLimit=limit)

    # Four seconds' worth, less one second of burst. Only a lower bound, which a slow machine cannot break.
    assert time.monotonic() - started >= 3
    assert status["recordsRestored"] == 80


def test_a_target_that_holds_records_is_refused_unless_allowed(trip, kafka, topic):
    target = kafka.create_topic(partitions=2)
    kafka.produce(target, numbered([101], partitions=2))

    message = failure(trip.run(m.restore({topic: target})), "restore")["message"]
    assert target in message
    assert "allowNonEmptyTarget" in message
    assert kafka.end_offsets(target) == [0, 1]

    trip.run(m.restore({topic: target}, allowNonEmptyTarget=True)).ok()
    assert ids(read(kafka, target)) == [0, 2, 4, 6, 8, 101, 1, 3, 5, 7, 9]


def test_an_emptied_target_with_more_partitions_is_used_as_it_is(trip, kafka, topic):
    target = filled_topic(kafka, 1, partitions=3, config={"max.message.bytes": "12345"})
    kafka.delete_records(target, before=1)

    trip.restore(topic, {"target": target, "repartition": "Keep"})

    assert without_offsets(read(kafka, target)) == without_offsets(read(kafka, topic))
    assert topic_config(kafka, target)["max.message.bytes"] == "12345"


def test_a_target_with_too_few_partitions_is_refused(trip, kafka, topic):
    target = kafka.create_topic()

    message = failure(trip.run(m.restore({topic: target})), "restore")["message"]

    assert target in message
    assert "partition" in message
    assert kafka.end_offsets(target) == [0]


def test_a_record_too_large_for_the_target_fails_the_restore(trip, kafka):
    topic, target = kafka.create_topic(), kafka.create_topic(config={"max.message.bytes": "1000"})
    kafka.produce(topic, [Record(random.Random(1).randbytes(5000))])
    trip.backup(topic)

    status = failure(trip.run(m.restore({topic: target})), "restore")

    assert target in status["message"]
    assert (status["recordsRestored"], read(kafka, target)) == (0, [])


def test_what_cannot_be_restored_is_named_before_anything_is_written(trip, kafka, topic):
    target = unique("restored")
    whole = {"source": topic, "target": target}
    backwards = {"fromDateTime": "2026-02-01T00:00:00Z", "toDateTime": "2026-01-01T00:00:00Z"}

    for config, named in [
        ({"topics": [whole, {"source": "absent", "target": f"{target}-2"}]}, "absent"),
        ({"topics": [whole, whole]}, target),
        ({"topics": [{**whole, "partitions": [{"number": 7}]}]}, "7"),
        ({"topics": [whole], "filters": {"time": {"absolute": {"fromDateTime": "yesterday"}}}}, "fromDateTime"),
        ({"topics": [whole], "filters": {"time": {"absolute": backwards}}}, "DateTime"),
    ]:
        restore = m.resource("Restore", "restore", source="sink", sink="source", enabled=True, config=config)
        assert named in failure(trip.run(restore), "restore")["message"]
        assert target not in kafka.topics()


def test_a_restore_waits_while_a_purge_is_being_processed(trip, kafka, topic):
    trip.archive.put("requests/a.csv", "id\n3\n")
    purge = m.purge(trip.archive.uri("requests/"), backup="backup")
    assert trip.run(m.backup(topic, enabled=False), purge)["purge"]["processingInputFiles"]
    target = unique("restored")

    waiting = trip.run(m.restore({topic: target}))
    assert (waiting.code, condition(waiting["restore"], "Complete")["reason"]) == (1, "WaitingForPurge")
    assert read(kafka, target) == []
    assert trip.restore(topic, waitForPurges=False)[1]["phase"] == "Succeeded"

    trip.run(m.backup(topic), purge, m.restore({topic: target})).ok()
    assert ids(read(kafka, target)) == [0, 2, 4, 6, 8, 1, 5, 7, 9]
