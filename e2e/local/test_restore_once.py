"""A Restore writes each record once, whatever is killed, doubled or run again."""

import signal

import pytest

from harness import manifests as m
from harness.proxy import Match
from harness.server import unique
from harness.topics import filled_topic, ids, numbered, read, without_offsets
from harness.waiting import eventually

TOTAL = 400
SLOWLY = {"recordsPerSecond": 100}


@pytest.fixture
def topic(trip, kafka):
    topic = filled_topic(kafka, TOTAL, partitions=2)
    trip.backup(topic, size="3 KiB")
    return topic


def interrupt(kafka, process, target, number):
    eventually(lambda: read(kafka, target), "the first transaction", interval=0.05)
    process.signal(number)
    assert len(read(kafka, target)) < TOTAL


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_a_stopped_restore_resumes_up_to_the_offsets_that_it_pinned(trip, segmentry, kafka, topic, number):
    target, expected = unique("restored"), read(kafka, topic)
    restore = m.restore({topic: target}, rateLimit=SLOWLY)
    with segmentry.start(trip.manifests(restore)) as first:
        interrupt(kafka, first, target, number)
        assert first.wait().code != 0
    kafka.produce(topic, numbered([TOTAL]))
    trip.backup(topic)

    assert trip.run(restore).ok()["restore"]["recordsRestored"] == TOTAL

    assert without_offsets(kafka.java.dump(target)) == without_offsets(expected)


def test_a_frozen_restore_that_wakes_after_its_double_adds_nothing(trip, segmentry, kafka, topic):
    target = unique("restored")
    restore = m.restore({topic: target}, rateLimit=SLOWLY)

    with segmentry.start(trip.manifests(restore)) as frozen:
        interrupt(kafka, frozen, target, signal.SIGSTOP)
        trip.run(restore).ok()
        frozen.signal(signal.SIGCONT)
        frozen.wait()

    assert without_offsets(read(kafka, target)) == without_offsets(read(kafka, topic))


def test_two_copies_started_together_write_each_record_once(trip, segmentry, kafka, topic):
    target = unique("restored")
    manifests = trip.manifests(m.restore({topic: target}, rateLimit={"recordsPerSecond": 200}))

    with segmentry.start(manifests) as one, segmentry.start(manifests) as other:
        assert 0 in (one.wait().code, other.wait().code)

    assert without_offsets(read(kafka, target)) == without_offsets(read(kafka, topic))


def test_a_finished_restore_does_not_run_again(trip, kafka, topic):
    target = unique("restored")
    trip.run(m.restore({topic: target})).ok()
    ends = kafka.end_offsets(target)
    kafka.produce(topic, numbered([TOTAL]))

    status = trip.run(m.backup(topic), m.restore({topic: target})).ok()["restore"]

    assert (status["phase"], status["recordsRestored"]) == ("Succeeded", TOTAL)
    assert kafka.end_offsets(target) == ends


def test_the_same_name_with_another_target_is_another_restore(trip, kafka, topic):
    for target in (unique("restored"), unique("restored")):
        trip.run(m.restore({topic: target})).ok()

        assert len(read(kafka, target)) == TOTAL


def test_a_restore_keeps_its_generation_when_its_target_is_backed_up_meanwhile(trip, segmentry, kafka, topic):
    expected = ids(read(kafka, topic))
    kafka.delete_topic(topic)
    restore = m.restore(rateLimit=SLOWLY)
    with segmentry.start(trip.manifests(restore)) as first:
        interrupt(kafka, first, topic, signal.SIGKILL)

    trip.run(m.backup(topic, onTopicRecreated="NewGeneration"), restore).ok()

    assert {segment["generation"] for segment in trip.archive.segments(topic)} == {1, 2}
    assert ids(read(kafka, topic)) == expected


def test_a_restore_that_wakes_after_its_double_created_the_target_adds_nothing(trip, segmentry, kafka, bucket, proxy):
    topic, target = filled_topic(kafka, 5), unique("restored")
    trip.backup(topic)
    restore, head = m.restore({topic: target}), Match("GET", "/HEAD")
    # By its second look at HEAD it has begun, and found no target.
    look = proxy.hold(Match("GET", "/HEAD", lambda _: any(done.status == 200 for done in proxy.requests(head))))

    with segmentry.start(
        [m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), restore]
    ) as slow:
        look.wait()
        trip.run(restore).ok()
        look.release()
        assert "fenced" in slow.wait()["restore"]["message"]

    assert ids(read(kafka, target)) == list(range(5))
