"""Three brokers, whose leaders and coordinators move, die and lose records."""

import signal
from contextlib import suppress

from harness import manifests as m
from harness.archive import Archive
from harness.kafka_cluster import OFFSETS_TOPIC
from harness.load import Load
from harness.rolling import survive
from harness.round_trip import RoundTrip, holds
from harness.topics import commit_group, filled_topic, ids, numbered, read
from harness.waiting import eventually


def following(trip, topic):
    return trip.segmentry.follow(trip.manifests(m.backup(topic, timeout=1)))


def saved_groups(trip):
    """Changes whenever other offsets are saved."""
    return {uri for uri in trip.archive.objects() if "/pages/groups." in uri}


def unread_after_restore(trip, topic, group):
    target, _ = trip.restore(topic, consumerGroups=[group])
    return ids(read(trip.kafka, target, group=group))


def test_offsets_are_saved_after_the_coordinator_has_left_and_come_back(segmentry, brokers, tmp_path):
    """Two Backups share the wait: `early` has met only the broker that leaves, and `late` only its stand-in."""
    early, late = (RoundTrip(segmentry, brokers, Archive(segmentry, tmp_path / name)) for name in ("early", "late"))
    topic = filled_topic(brokers, 10)
    group = commit_group(brokers, topic, 3)
    brokers.elect_preferred(OFFSETS_TOPIC)
    home = brokers.coordinator(group)

    with following(early, topic) as first:
        before = eventually(lambda: saved_groups(early), "the first offsets")
        brokers.stop(home)
        commit_group(brokers, topic, 5, group=group)
        with following(late, topic) as second:
            eventually(lambda: saved_groups(late), "the offsets from the stand-in")
            # Offsets are saved each minute. That attempt may fail, as long as the one at the end does not.
            with suppress(AssertionError):
                eventually(lambda: saved_groups(early) != before or not first.running, timeout=80)

            brokers.heal()
            brokers.elect_preferred(OFFSETS_TOPIC)
            eventually(lambda: brokers.coordinator(group) == home, "the coordinator to move back")
            commit_group(brokers, topic, 7, group=group)
            assert [backup.terminate().code for backup in (first, second)] == [0, 0]

    assert [unread_after_restore(trip, topic, group) for trip in (early, late)] == [[7, 8, 9]] * 2


def test_the_last_offsets_stay_when_the_coordinator_is_dead_at_a_save(segmentry, brokers, tmp_path):
    trip = RoundTrip(segmentry, brokers, Archive(segmentry, tmp_path))
    topic = filled_topic(brokers, 10)
    group = commit_group(brokers, topic, 7)

    with following(trip, topic) as backup:
        eventually(lambda: saved_groups(trip) and len(trip.archive.rows(topic)) == 10, "the records and the offsets")
        brokers.kill(brokers.coordinator(group), wait=False)
        backup.terminate().ok()
    brokers.heal()

    assert unread_after_restore(trip, topic, group) == [7, 8, 9]


def test_a_backup_goes_on_whichever_broker_stays_down(segmentry, brokers, tmp_path):
    """Any of the three may be the one that its client takes for the controller."""
    trip = RoundTrip(segmentry, brokers, Archive(segmentry, tmp_path))
    topic = filled_topic(brokers, 10)

    def archived():
        return max((segment["lastOffset"] for segment in trip.archive.segments(topic)), default=-1)

    with Load(brokers, topic, users=10) as load, following(trip, topic) as backup:
        eventually(lambda: any("/segments/" in uri for uri in trip.archive.objects()), "the first segment")
        for broker in (1, 2, 3):
            brokers.stop(broker)
            end = 10 + len(load.sent)
            eventually(lambda end=end: archived() >= end, f"new records without broker {broker}", timeout=90)
            brokers.heal()
        backup.terminate().ok()


def test_an_unclean_election_is_noticed_though_the_log_grows_back_at_once(segmentry, brokers, tmp_path):
    """Three Backups share the election: one runs through it, one is stopped, and one meets the log half grown."""
    names = ("running", "stopped", "half-grown")
    trips = {name: RoundTrip(segmentry, brokers, Archive(segmentry, tmp_path / name)) for name in names}
    topic = brokers.create_topic_on([1, 2])
    brokers.produce(topic, numbered(range(1000)))
    brokers.stop(2)
    brokers.produce(topic, numbered(range(1000, 1500)), {"enable.idempotence": False})
    trips["stopped"].backup(topic)
    trips["half-grown"].backup(topic)

    with following(trips["running"], topic) as backup:
        eventually(lambda: len(trips["running"].archive.rows(topic)) == 1500, "the records that will be cut")
        # Frozen, it never sees the log while that is short.
        backup.signal(signal.SIGSTOP)
        brokers.stop(1)
        brokers.start(2)
        assert brokers.elect_unclean(topic) == 2
        brokers.produce(topic, numbered(range(10_000, 10_200)), {"enable.idempotence": False})
        [gap] = trips["half-grown"].backup(topic)["gaps"]
        assert (gap["firstOffset"], gap["lastOffset"]) == (1000, 1499)
        brokers.produce(topic, numbered(range(10_200, 11_000)), {"enable.idempotence": False})
        assert brokers.end_offsets(topic) == [2000]
        backup.signal(signal.SIGCONT)
        eventually(
            lambda: 10_999 in ids(trips["running"].archive.records(topic)), "the end of the new log", timeout=120
        )
        backup.terminate().ok()

    unreported = {}
    for name, trip in trips.items():
        status = trip.backup(topic)
        archived = set(ids(trip.archive.records(topic)))
        lost = {offset for offset in range(1000, 2000) if offset + 9000 not in archived}
        reported = {offset for gap in status["gaps"] for offset in range(gap["firstOffset"], gap["lastOffset"] + 1)}
        assert archived >= set(range(1500)), name
        assert reported <= set(range(1000, 1500)), name
        assert holds(status, "DataLost") == bool(reported), name
        unreported[name] = len(lost - reported)
    assert unreported == dict.fromkeys(names, 0)


def test_a_partition_with_no_leader_is_not_caught_up_and_fails_a_run(segmentry, brokers, tmp_path):
    followed, once = (RoundTrip(segmentry, brokers, Archive(segmentry, tmp_path / name)) for name in ("follow", "once"))
    topic = brokers.create_topic_on([3])
    brokers.produce(topic, numbered(range(10)))
    brokers.stop(3)
    assert brokers.leader(topic) is None

    with following(followed, topic) as backup:
        result = segmentry.run(once.manifests(m.backup(topic)), timeout=120)
        waiting = backup.terminate()["backup"]

    assert result.code == 1, result.output
    assert topic in result["backup"]["message"]
    assert (holds(result["backup"], "CaughtUp"), holds(waiting, "CaughtUp")) == (False, False)


def test_a_round_of_restarts_and_kills_under_load_and_throttling(segmentry, brokers, bucket, proxy):
    survive(segmentry, brokers, bucket, proxy, rounds=1)
