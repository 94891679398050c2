"""A `HEAD` that comes back from a lagging replica, or is rebuilt, loses nothing and hides nobody."""

import pytest

from harness import manifests as m
from harness.purging import COLUMNS, Topic, ids, trace
from harness.round_trip import failure, holds


def head(topic):
    return topic.archive.uri(f"archive/{topic.name}/HEAD")


@pytest.fixture(params=["bucket", "directory"])
def behind(request, segmentry, kafka, bucket, tmp_path):
    """Persons 1 to 4 are archived and gone from Kafka, and HEAD knows only of 1 and 2."""
    topic = Topic(segmentry, bucket if request.param == "bucket" else tmp_path, kafka)
    topic.produce(1, 2)
    topic.run(m.table(topic.name, COLUMNS)).ok()
    older = topic.archive.get(head(topic))
    topic.produce(3, 4)
    topic.run(size=1).ok()
    kafka.delete_records(topic.name, before=4)
    topic.archive.put(head(topic), older)
    return topic


def test_a_refresh_sweeps_none_of_the_newer_segments(segmentry, behind):
    result = segmentry.run([behind.storage(), m.table(behind.name, COLUMNS, inverted=["email"]), m.refresh()])

    assert "segmentry recover" in str(result["refresh"])
    assert segmentry.verify(behind.archive.location).code == 1
    segmentry("recover", behind.archive.location, behind.name, "--backup", "backup").ok()
    assert behind.left() == [1, 2, 3, 4]


def test_a_restore_does_not_take_the_older_part_for_the_whole(segmentry, behind):
    result = segmentry.run([behind.hub, behind.storage(), m.restore({behind.name: f"{behind.name}-restored"})])

    assert "segmentry recover" in failure(result, "restore")["message"]


def test_a_backup_takes_the_newer_segments_back(behind):
    behind.produce(5)

    status = behind.run().ok()["backup"]

    assert (behind.left(), holds(status, "DataLost"), holds(status, "RecoveryNeeded")) == ([1, 2, 3, 4, 5], False, True)


def test_a_purge_erases_from_the_newer_segments_too(segmentry, behind):
    behind.request(ids(2, 3))

    segmentry.run([behind.storage(), m.table(behind.name, COLUMNS), m.purge(behind.directory)]).ok()

    assert (behind.left(), behind.archive.holding(trace(2), trace(3))) == ([1, 4], [])


def test_a_topic_that_is_created_again_after_a_recovery_is_not_taken_for_the_old_one(segmentry, kafka, tmp_path):
    topic = Topic(segmentry, tmp_path, kafka)
    topic.produce(*range(5))
    topic.run().ok()
    topic.archive.delete(head(topic))
    segmentry("recover", topic.archive.location, topic.name, "--backup", "backup").ok()
    kafka.delete_topic(topic.name)
    kafka.create_topic(topic.name)
    topic.produce(*range(5, 13))

    assert "TopicRecreated" in str(failure(topic.run(), "backup"))

    topic.run(onTopicRecreated="NewGeneration").ok()
    assert sorted(topic.left()) == list(range(13))
