"""An archive table belongs to one topic id and one Backup, and never mixes two."""

import signal

from harness import manifests as m
from harness.cli import condition
from harness.round_trip import failure
from harness.server import unique
from harness.topics import filled_topic, ids, numbered, read, recreate
from harness.waiting import eventually


def generations(archive, topic):
    rows = {}
    for segment in archive.segments(topic):
        rows[segment["generation"]] = rows.get(segment["generation"], 0) + segment["rows"]
    return rows


def test_a_recreated_topic_that_outgrew_the_old_offset_fails_alone(trip, kafka):
    topic, other = filled_topic(kafka, 3), filled_topic(kafka, 1)
    trip.backup(topic, other)
    recreate(kafka, topic, range(100, 110))
    kafka.produce(other, numbered([1]))

    ready = condition(failure(trip.run(m.backup(topic, other)), "backup"), "Ready")

    assert (ready["status"], ready["reason"]) == ("False", "TopicRecreated")
    assert topic in ready["message"]
    assert ids(trip.archive.records(topic)) == [0, 1, 2]
    assert ids(trip.archive.records(other)) == [0, 1]


def test_a_topic_recreated_under_a_running_backup_is_not_mixed_in(trip, kafka, segmentry):
    topic = filled_topic(kafka, 3)
    backup = m.backup(topic, size=1, onTopicRecreated="NewGeneration")

    with segmentry.follow(trip.manifests(backup)) as process:
        eventually(lambda: generations(trip.archive, topic) == {1: 3}, "the old records")
        # Frozen, it never sees the topic missing: its next fetch, at offset 3, simply succeeds.
        process.signal(signal.SIGSTOP)
        recreate(kafka, topic, range(100, 106))
        process.signal(signal.SIGCONT)
        eventually(lambda: generations(trip.archive, topic).get(2) == 6, "the new generation")
        process.terminate().ok()

    assert generations(trip.archive, topic) == {1: 3, 2: 6}


def test_a_new_generation_lies_beside_the_old_one(trip, kafka, segmentry):
    topic = filled_topic(kafka, 3)
    trip.backup(topic)
    recreate(kafka, topic, range(2, 8), partitions=2)

    assert trip.backup(topic, onTopicRecreated="NewGeneration")["gaps"] == []

    assert generations(trip.archive, topic) == {1: 3, 2: 6}
    segmentry.verify(trip.archive.location).ok()
    latest, _ = trip.restore(topic, generations="Latest")
    first, _ = trip.restore(topic, {"generation": 1})
    assert (ids(read(kafka, latest)), kafka.topics()[latest]) == ([2, 4, 6, 3, 5, 7], 2)
    assert (ids(read(kafka, first)), kafka.topics()[first]) == ([0, 1, 2], 1)

    third = m.restore({topic: unique("restored")})
    third["spec"]["config"]["topics"][0]["generation"] = 3
    assert "generation" in failure(trip.run(third), "restore")["message"]


def test_a_purge_covers_every_generation(trip, kafka):
    topic = filled_topic(kafka, 3)
    backup = m.backup(topic, onTopicRecreated="NewGeneration")
    trip.run(backup).ok()
    recreate(kafka, topic, [2, 3])
    trip.archive.put("requests/a.csv", "id\n2\n")

    status = trip.run(backup, m.purge(trip.archive.uri("requests/"), backup="backup")).ok()["purge"]

    assert status["recordsPurged"] == 2
    assert trip.archive.holding(b'{"id": 2}') == []
    assert sorted(ids(trip.archive.records(topic))) == [0, 1, 3]


def test_a_renamed_backup_takes_a_table_over_only_when_told_to(trip, kafka):
    topic = filled_topic(kafka, 2)
    trip.backup(topic)
    kafka.produce(topic, numbered([2]))

    def refused(name, **spec):
        before = {uri: trip.archive.get(uri) for uri in trip.archive.objects()}
        ready = condition(failure(trip.run(m.backup(topic, name=name, **spec)), name), "Ready")
        assert ready["reason"] == "Conflict"
        assert {uri: trip.archive.get(uri) for uri in trip.archive.objects()} == before
        return ready["message"]

    assert "takeOverFrom" in refused("renamed")
    refused("renamed", takeOverFrom="another")

    trip.run(m.backup(topic, name="renamed", takeOverFrom="backup")).ok()
    assert ids(trip.archive.records(topic)) == [0, 1, 2]
    assert generations(trip.archive, topic) == {1: 3}

    assert "renamed" in refused("backup")
    trip.run(m.backup(topic, name="renamed")).ok()
