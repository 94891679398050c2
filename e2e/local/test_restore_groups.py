"""A restored consumer group reads on from the record that it would have read next."""

from contextlib import closing

from harness import manifests as m
from harness.round_trip import failure
from harness.server import unique
from harness.topics import commit_group, consumer, filled_topic, group_offset, ids, numbered, read
from harness.waiting import eventually


def unread(kafka, topic, *groups):
    return [ids(read(kafka, topic, group=group)) for group in groups]


def test_groups_at_0_5_and_10_of_ten_records(trip, kafka):
    topic = filled_topic(kafka, 10)
    *groups, not_asked_for = (commit_group(kafka, topic, offset) for offset in (0, 5, 10, 5))
    trip.backup(topic)
    # Only the archive can now say where the groups were.
    kafka.delete_topic(topic)

    target, _ = trip.restore(topic, consumerGroups=groups)

    assert unread(kafka, target, *groups) == [list(range(10)), [5, 6, 7, 8, 9], []]
    assert group_offset(kafka, not_asked_for, target) is None


def test_a_stop_saves_what_was_committed_just_after_the_last_save(trip, segmentry, kafka):
    topic = filled_topic(kafka, 10)
    group = commit_group(kafka, topic, 3)

    with segmentry.follow(trip.manifests(m.backup(topic, timeout=1))) as backup:
        eventually(lambda: len(trip.archive.rows(topic)) == 10, "the records")
        eventually(lambda: any("/pages/groups." in uri for uri in trip.archive.objects()), "the first offsets")
        commit_group(kafka, topic, 7, group=group)
        backup.terminate().ok()

    target, _ = trip.restore(topic, consumerGroups=[group])

    assert unread(kafka, target, group) == [[7, 8, 9]]


def test_groups_move_across_purged_records(trip, kafka):
    topic = filled_topic(kafka, 10)
    groups = [commit_group(kafka, topic, offset) for offset in (4, 7, 9)]
    trip.archive.put("requests/a.csv", "id\n0\n1\n4\n5\n9\n")
    trip.run(m.backup(topic), m.purge(trip.archive.uri("requests/"), backup="backup")).ok()

    target, _ = trip.restore(topic, consumerGroups=groups)

    assert unread(kafka, target, *groups) == [[6, 7, 8], [7, 8], []]
    assert [group_offset(kafka, group, topic) for group in groups] == [4, 7, 9]


def test_groups_move_with_a_range_and_past_what_the_target_held(trip, kafka):
    topic, target = filled_topic(kafka, 10), kafka.create_topic()
    kafka.produce(target, numbered([100, 101]))
    groups = [commit_group(kafka, topic, offset) for offset in (1, 5, 9)]
    trip.backup(topic)
    restore = m.restore({topic: target}, consumerGroups=groups, allowNonEmptyTarget=True)
    restore["spec"]["config"]["topics"][0]["partitions"] = [
        {"number": 0, "restoreFromOffset": 3, "restoreUntilOffset": 7}
    ]

    trip.run(restore).ok()

    assert unread(kafka, target, *groups) == [[3, 4, 5, 6], [5, 6], []]


def test_the_latest_saved_offsets_of_each_partition_count(trip, kafka):
    topic = filled_topic(kafka, 8, partitions=2)
    group = commit_group(kafka, topic, 0, 0)
    trip.backup(topic)
    commit_group(kafka, topic, 1, 3, group=group)
    trip.backup(topic)

    target, _ = trip.restore(topic, consumerGroups=[group])

    assert unread(kafka, target, group) == [[2, 4, 6, 7]]


def test_groups_are_right_after_a_kill_and_are_not_moved_back_by_a_second_run(trip, segmentry, kafka):
    topic, target = filled_topic(kafka, 300), unique("restored")
    early, late = (commit_group(kafka, topic, offset) for offset in (3, 290))
    trip.backup(topic)
    restore = m.restore({topic: target}, consumerGroups=[early, late], rateLimit={"recordsPerSecond": 80})
    with segmentry.start(trip.manifests(restore)) as first:
        eventually(lambda: len(read(kafka, target)) > 3, "the first transaction", interval=0.05)
        first.kill()

    trip.run(restore).ok()
    assert unread(kafka, target, early, late) == [list(range(3, 300)), list(range(290, 300))]

    commit_group(kafka, target, *kafka.end_offsets(target), group=early)
    trip.run(restore).ok()
    assert unread(kafka, target, early) == [[]]


def test_a_group_with_a_member_is_named_and_moved_once_it_is_idle(trip, kafka):
    topic, target = filled_topic(kafka, 4), unique("restored")
    group = commit_group(kafka, topic, 2)
    trip.backup(topic)
    restore = m.restore({topic: target}, consumerGroups=[group])

    with closing(consumer(kafka, group)) as member:
        member.subscribe([topic])
        assert member.poll(60) is not None
        result = trip.run(restore)
    assert result.code == 1
    assert group in result["restore"]["message"]

    trip.run(restore).ok()
    assert ids(read(kafka, target)) == [0, 1, 2, 3]
    assert unread(kafka, target, group) == [[2, 3]]


def test_a_group_that_the_archive_does_not_know_is_named(trip, kafka):
    topic = filled_topic(kafka, 1)
    trip.backup(topic)

    result = trip.run(m.restore({topic: unique("restored")}, consumerGroups=["misspelt"]))

    assert "misspelt" in failure(result, "restore")["message"]
