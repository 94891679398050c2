"""Nothing is deleted by age unless `spec.retention` asks for it."""

import pytest

from harness import manifests as m
from harness.proxy import Match
from harness.records import Record
from harness.round_trip import holds
from harness.topics import days_ago, ids, numbered, read
from harness.waiting import eventually

MONTH = {"deleteAfter": "30d"}


def aged_topic(kafka, *ages):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record.of({"id": n}, timestamp=days_ago(age)) for n, age in enumerate(ages)])
    return topic


def test_old_segments_go_and_are_not_read_again(trip, kafka, segmentry):
    topic = aged_topic(kafka, 90, 31, 29, 0)
    assert trip.backup(topic, size=1)["records"] == 4

    status = trip.backup(topic, retention=MONTH)

    assert (status["records"], status["segments"], holds(status, "DataLost")) == (2, 2, False)
    assert trip.archive.holding(b'{"id": 0}', b'{"id": 1}') == []
    segmentry.verify(trip.archive.location).ok()
    assert trip.backup(topic)["records"] == 2
    target, _ = trip.restore(topic)
    assert ids(read(kafka, target)) == [2, 3]


def test_one_recent_record_keeps_its_segment(trip, kafka):
    topic = aged_topic(kafka, 90, 1, 90)
    trip.backup(topic)

    trip.backup(topic, retention=MONTH)

    assert ids(trip.archive.records(topic)) == [0, 1, 2]


def test_a_partition_that_retention_emptied_goes_on_from_where_it_was(trip, kafka):
    topic = aged_topic(kafka, 90, 90)
    trip.backup(topic)
    assert trip.backup(topic, retention=MONTH)["segments"] == 0
    kafka.produce(topic, numbered([2]))

    assert trip.backup(topic)["gaps"] == []

    assert ids(trip.archive.records(topic)) == [2]


def test_a_running_backup_applies_retention(trip, kafka, segmentry):
    topic = aged_topic(kafka, 90, 0)
    trip.backup(topic, size=1)

    with segmentry.follow(trip.manifests(m.backup(topic, retention=MONTH))) as backup:
        eventually(lambda: len(trip.archive.segments(topic)) == 1, "the old segment to go")
        backup.terminate().ok()

    assert ids(trip.archive.records(topic)) == [1]


def test_the_retention_in_a_pinot_config_deletes_nothing(trip, kafka):
    topic = aged_topic(kafka, 90, 90)
    pinot = {"segmentsConfig": {"retentionTimeUnit": "DAYS", "retentionTimeValue": "1"}}

    for _ in range(2):
        result = trip.run(m.table(topic, {"id": "LONG"}, config=pinot), m.backup(topic)).ok()

    assert holds(result["users"], "RetentionNotApplied")
    assert ids(trip.archive.records(topic)) == [0, 1]


def test_an_offline_table_expires_by_its_time_column_and_does_not_load_the_file_again(segmentry, archive):
    archive.put("input/a.csv", f"id,at\n0,{days_ago(90)}\n")
    archive.put("input/b.csv", f"id,at\n1,{days_ago(90)}\n2,{days_ago(1)}\n")
    at = {"name": "at", "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"}
    table = m.offline_table(
        archive.uri("input/"), "CSV", {"id": "LONG"}, config={"segmentsConfig": {"timeColumnName": "at"}}
    )
    table["spec"]["schema"]["dateTimeFieldSpecs"] = [at]
    assert segmentry.run([archive.storage, table]).ok()["users"]["rows"] == 3

    table["spec"]["retention"] = MONTH
    assert segmentry.run([archive.storage, table]).ok()["users"]["rows"] == 2
    del table["spec"]["retention"]
    segmentry.run([archive.storage, table]).ok()

    assert [row["id"] for row in archive.rows("users")] == [1, 2]
    assert len([uri for uri in archive.objects() if uri.endswith(".parquet")]) == 1


@pytest.mark.parametrize("age", ["30", "soon", "0d"])
def test_an_age_that_is_unclear_or_zero_is_refused(trip, kafka, age):
    result = trip.run(m.backup(aged_topic(kafka, 1), retention={"deleteAfter": age}))

    assert result.code == 1
    assert "deleteAfter" in result.output
    assert trip.archive.objects() == []


def test_a_compacted_topic_keeps_its_live_keys_unless_told_otherwise(trip, kafka):
    topic = kafka.create_topic(config={"cleanup.policy": "compact"})
    kafka.produce(topic, [*numbered(range(3), timestamp=days_ago(90)), *numbered([3])])

    kept = trip.backup(topic, size=1, retention=MONTH)

    assert (kept["records"], holds(kept, "RetentionSkipped")) == (4, True)
    assert trip.backup(topic, retention={**MONTH, "includeCompacted": True})["records"] == 1


@pytest.mark.parametrize("timestamp", [1, 1_790_000_000], ids=["a counter", "seconds"])
def test_a_time_that_is_not_plausible_deletes_nothing(trip, kafka, timestamp):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(range(2), timestamp=timestamp))
    trip.backup(topic, size=1)

    assert trip.backup(topic, retention=MONTH)["records"] == 2


def test_a_deletion_that_the_store_refuses_is_a_condition(segmentry, trip, kafka, bucket, proxy):
    topic = aged_topic(kafka, 90, 0)
    trip.backup(topic, size=1)
    proxy.reject(Match("DELETE", "/segments/"))
    storage = m.s3_storage(bucket, endpoint=proxy.endpoint)

    status = segmentry.run([m.event_hub(kafka.bootstrap), storage, m.backup(topic, retention=MONTH)])["backup"]

    assert holds(status, "CleanupFailed")
