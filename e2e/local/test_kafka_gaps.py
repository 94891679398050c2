"""Kafka deletes records before the backup has read them."""

from harness import manifests as m
from harness.cli import condition
from harness.round_trip import holds
from harness.topics import filled_topic, ids, numbered, read


def test_the_lost_range_is_recorded_and_the_backup_goes_on(trip, kafka, segmentry):
    topic = filled_topic(kafka, 5)
    assert not holds(trip.backup(topic), "DataLost")
    kafka.produce(topic, numbered(range(5, 10)))
    kafka.delete_records(topic, before=8)

    # The second run can know of the gap only from the archive.
    for _ in range(2):
        status = trip.backup(topic)
        assert status["gaps"] == [
            {"topic": topic, "partition": 0, "firstOffset": 5, "lastOffset": 7, "cause": "Deleted"}
        ]
        assert (status["records"], status["totalGaps"], holds(status, "DataLost")) == (7, 1, True)
        assert condition(status, "DataLost")["message"]

    segmentry.verify(trip.archive.location).ok()
    target, _ = trip.restore(topic)
    assert ids(read(kafka, target)) == [0, 1, 2, 3, 4, 8, 9]


def test_a_gap_that_reaches_the_end_of_the_log(trip, kafka):
    topic = filled_topic(kafka, 2)
    trip.backup(topic)
    kafka.produce(topic, numbered(range(2, 6)))
    kafka.delete_records(topic, before=6)

    status = trip.backup(topic)

    assert [(gap["firstOffset"], gap["lastOffset"]) for gap in status["gaps"]] == [(2, 5)]
    assert (status["records"], status["lag"]) == (2, 0)


def test_records_deleted_before_the_first_backup_or_after_archiving_are_no_gap(trip, kafka):
    topic = filled_topic(kafka, 5)
    kafka.delete_records(topic, before=3)
    trip.backup(topic)
    kafka.produce(topic, numbered([5]))
    kafka.delete_records(topic, before=5)

    status = trip.backup(topic)

    assert (status["gaps"], holds(status, "DataLost")) == ([], False)
    assert ids(trip.archive.records(topic)) == [3, 4, 5]


def test_status_keeps_200_gaps_and_counts_the_rest(segmentry, kafka, tmp_path):
    partitions = 210
    topic = filled_topic(kafka, partitions, partitions=partitions)
    manifests = [m.event_hub(kafka.bootstrap), m.directory_storage(tmp_path), m.backup(topic)]
    segmentry.run(manifests).ok()
    kafka.produce(topic, numbered(range(partitions), partitions=partitions))
    for partition in range(partitions):
        kafka.delete_records(topic, before=2, partition=partition)

    status = segmentry.run(manifests).ok()["backup"]
    kafka.delete_topic(topic)

    assert (len(status["gaps"]), status["totalGaps"]) == (200, partitions)
    assert len(condition(status, "DataLost")["message"]) < 1000
