"""The steps of docs/recovery.md."""

import json
import shutil

import pytest

from harness import manifests as m
from harness.fixture import FIXTURES, TOPIC
from harness.purging import COLUMNS, Offline, Topic, ids, people, trace
from harness.round_trip import RoundTrip
from harness.topics import without_offsets


@pytest.fixture(params=["versioned bucket", "directory"])
def place(request, minio, tmp_path):
    return tmp_path if request.param == "directory" else minio.create_bucket(versioned=True)


def head(scene):
    return scene.archive.uri(f"archive/{scene.name}/HEAD")


@pytest.mark.parametrize("harm", ["lost", "corrupt"])
def test_a_topic_goes_on_and_nobody_comes_back(segmentry, kafka, place, harm):
    topic = Topic(segmentry, place, kafka, partitions=2)
    table = m.table(topic.name, COLUMNS, inverted=["email"])
    # Nothing is left of the last segment, and Kafka still has its records.
    for users in ([1, 2, 3, 4], [2, 2]):
        topic.produce(*users)
        topic.run(table).ok()
    topic.request(ids(2))
    topic.purge().ok()
    records, receipts, location = topic.records(), topic.receipts(), topic.archive.location
    topic.archive.delete(head(topic)) if harm == "lost" else topic.archive.put(head(topic), "segmentry 1 0")
    refused = topic.run()
    assert (refused.code, "segmentry recover" in refused["backup"]["message"]) == (1, True)

    assert "--backup" in segmentry("recover", location, topic.name).stderr
    segmentry("recover", location, topic.name, "--backup", "backup").ok()

    assert (topic.records(), topic.receipts()) == (records, receipts)
    assert "is sound" in segmentry("recover", location, topic.name, "--backup", "backup").stderr
    topic.produce(5)
    assert topic.run(table, topic.task(), m.refresh()).ok()["users"]["staleSegments"] == 0
    restored, _ = RoundTrip(segmentry, kafka, topic.archive).restore(topic.name)
    kept = [record for record in kafka.java.dump(topic.name) if record.payload["userId"] != 2]
    assert without_offsets(kafka.java.dump(restored)) == without_offsets(kept)
    assert topic.archive.holding(trace(2)) == []
    segmentry.verify(location).ok()


@pytest.mark.parametrize("erased", [[2], [1, 2, 3]])
def test_an_offline_table_does_not_load_its_files_again(segmentry, place, erased):
    table = Offline(segmentry, place, people(1, 2), people(2, 3))
    table.request(ids(*erased))
    table.purge().ok()
    table.archive.delete(head(table))
    assert table.run().code == 1

    segmentry("recover", table.archive.location, "users").ok()
    table.add(people(4))
    table.purge().ok()

    assert table.left() == [user for user in (1, 3, 4) if user not in erased]
    assert table.archive.holding(trace(2)) == []


def test_a_damaged_segment_is_given_up_only_when_moved_away(segmentry, tmp_path):
    root = shutil.copytree(FIXTURES / "format-1" / "archive", tmp_path / "archive")
    rows = json.loads(segmentry.verify(root, TOPIC, "-o", "json").stdout)[0]["rows"]
    [victim] = root.glob(f"{TOPIC}/segments/0-{20:020}.*")
    victim.write_bytes(victim.read_bytes()[:-1])
    (root / TOPIC / "HEAD").unlink()

    refused = segmentry("recover", root, TOPIC, "--backup", "backup")
    victim.unlink()
    segmentry("recover", root, TOPIC, "--backup", "backup").ok()

    assert (refused.code, victim.name in refused.stderr) == (1, True)
    assert segmentry.verify(root, TOPIC, "-o", "json").ok().json()[0]["rows"] == rows - 1


def test_a_hole_is_reported(segmentry, kafka, tmp_path):
    topic = Topic(segmentry, tmp_path, kafka)
    topic.produce(1, 2, 3)
    topic.run(size=1).ok()
    topic.archive.delete(topic.segments()[1]["uri"])
    topic.archive.delete(head(topic))

    recovered = segmentry("recover", topic.archive.location, topic.name, "--backup", "backup").ok()

    assert "partition 0, offsets 1-1" in recovered.stdout
    assert topic.left() == [1, 3]
    assert len(segmentry.verify(topic.archive.location, "-o", "json").json()[0]["gaps"]) == 1
    assert [gap["cause"] for gap in topic.run().ok()["backup"]["gaps"]] == ["SegmentLost"]


def lose_segments(segmentry, topic, which):
    for segment in topic.segments()[which]:
        topic.archive.delete(segment["uri"])
    return segmentry("recover", topic.archive.location, topic.name, "--backup", "backup").ok().stdout


def two_segments(segmentry, tmp_path, kafka):
    topic = Topic(segmentry, tmp_path, kafka)
    for users in (range(1, 5), range(5, 9)):
        topic.produce(*users)
        topic.run().ok()
    return topic


@pytest.mark.parametrize(("which", "first"), [(slice(1, 2), 4), (slice(0, 2), 0)], ids=["the last", "all"])
def test_lost_segments_at_the_end_are_a_gap_where_a_receipt_covers_them(segmentry, kafka, tmp_path, which, first):
    topic = two_segments(segmentry, tmp_path, kafka)
    topic.request(ids(2))
    topic.purge().ok()

    assert f"offsets {first}-7" in lose_segments(segmentry, topic, which)

    [gap] = topic.run().ok()["backup"]["gaps"]
    assert (gap["cause"], gap["firstOffset"], gap["lastOffset"]) == ("SegmentLost", first, 7)
    assert topic.archive.holding(trace(2)) == []


def test_a_lost_last_segment_with_no_receipt_is_named_and_read_again(segmentry, kafka, tmp_path):
    topic = two_segments(segmentry, tmp_path, kafka)

    assert "the last 4 archived offsets" in lose_segments(segmentry, topic, slice(1, 2))

    assert (topic.run().ok()["backup"]["gaps"], topic.left()) == ([], list(range(1, 9)))


def test_a_hole_that_a_purge_may_have_made_is_counted(segmentry, kafka, tmp_path):
    topic = two_segments(segmentry, tmp_path, kafka)
    topic.request(ids(5, 6, 7, 8))
    topic.purge().ok()
    topic.archive.delete(head(topic))

    recovered = segmentry("recover", topic.archive.location, topic.name, "--backup", "backup").ok()

    assert "4 offsets are in no segment, and are taken for erased" in recovered.stdout

    assert (topic.run().ok()["backup"]["gaps"], topic.left()) == ([], [1, 2, 3, 4])
