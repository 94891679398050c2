"""Which topics a Backup takes, at the start and while it runs."""

import pytest

from harness import manifests as m
from harness.round_trip import failure, holds
from harness.server import unique
from harness.topics import filled_topic, ids, numbered, read
from harness.waiting import eventually

NAMES = ["orders", "orders.eu", "orders.us", "orders-eu", "users"]


def selectors(matchers, exclude=()):
    return {"matchers": [{"name": name} for name in matchers], "excludeMatchers": [{"name": name} for name in exclude]}


def tables(trip):
    return {segment["table"] for segment in trip.segmentry.segments(trip.archive.location)}


@pytest.fixture(scope="module")
def prefix(shared_kafka):
    shared_kafka.start()
    prefix = unique("chosen") + "-"
    for name in NAMES:
        filled_topic(shared_kafka, 1, name=prefix + name)
    return prefix


@pytest.mark.parametrize(
    ("streams", "matchers", "exclude", "expected"),
    [
        pytest.param([], [("literal", "orders.eu")], [], {"orders.eu"}, id="literal"),
        pytest.param([], [("glob", "orders.*")], [], {"orders.eu", "orders.us"}, id="glob"),
        pytest.param([], [("glob", "{orders?eu,users}")], [], {"orders.eu", "orders-eu", "users"}, id="glob-choice"),
        pytest.param([], [("regex", "(orders|user)")], [], {"orders"}, id="regex-matches-the-whole-name"),
        pytest.param(
            [],
            [("glob", "orders*"), ("literal", "users")],
            [("regex", ".*eu"), ("literal", "users")],
            {"orders", "orders.us"},
            id="exclusion-wins",
        ),
        pytest.param(["users", "orders"], [("literal", "orders")], [], {"users", "orders"}, id="streams-beside"),
    ],
)
def test_selection(trip, prefix, streams, matchers, exclude, expected):
    chosen = selectors(*([{kind: prefix + text} for kind, text in names] for names in (matchers, exclude)))

    status = trip.backup(*(prefix + name for name in streams), topicSelectors=chosen)

    assert tables(trip) == {prefix + name for name in expected}
    assert (status["topics"], status["records"]) == (len(expected), len(expected))


@pytest.mark.parametrize("name", [{"regex": "("}, {"glob": "[a"}, {"literal": "a", "glob": "a"}, {}], ids=str)
def test_a_bad_matcher_is_refused(trip, name):
    result = trip.run(m.backup(topicSelectors=selectors([name])))

    assert result.code == 1
    assert "topicSelectors" in result.output
    assert trip.archive.objects() == []


def test_a_stream_whose_topic_does_not_exist_is_named(trip, kafka):
    topic, absent = filled_topic(kafka, 2), unique("absent")

    result = trip.run(m.backup(absent, topic))

    assert absent in failure(result, "backup")["message"]
    assert ids(trip.archive.records(topic)) == [0, 1]
    assert absent not in kafka.topics()


def test_new_topics_and_partitions_are_picked_up_while_running(trip, kafka, segmentry):
    prefix = unique("growing")
    old = filled_topic(kafka, 1, name=f"{prefix}-old")
    backup = m.backup(timeout=1, topicSelectors=selectors([{"glob": f"{prefix}-*"}]))

    with segmentry.follow(trip.manifests(backup)) as process:
        eventually(lambda: trip.archive.segments(old), "the first segment")
        new = kafka.create_topic(f"{prefix}-new", partitions=3)
        kafka.produce(new, numbered([0, 3], partitions=3))
        kafka.add_partitions(old, 2)
        kafka.produce(old, numbered([1], partitions=2))
        eventually(lambda: ids(trip.archive.records(new) + trip.archive.records(old)) == [0, 3, 0, 1], "both")
        status = process.terminate().ok()["backup"]

    assert (status["topics"], status["partitions"]) == (2, 5)
    trip.run(m.restore({new: f"restored-{new}", old: f"restored-{old}"})).ok()
    assert (kafka.topics()[f"restored-{new}"], kafka.topics()[f"restored-{old}"]) == (3, 2)
    assert ids(read(kafka, f"restored-{new}")) == [0, 3]


def test_a_paused_backup_reads_nothing_and_resumes_where_it_was(trip, kafka):
    topic = filled_topic(kafka, 2)
    trip.backup(topic)
    kafka.produce(topic, numbered([2]))

    status = trip.backup(topic, enabled=False)
    assert (status["phase"], holds(status, "Ready")) == ("Paused", False)
    assert ids(trip.archive.records(topic)) == [0, 1]

    trip.backup(topic)
    assert ids(trip.archive.records(topic)) == [0, 1, 2]


def test_a_paused_stream_stays_out_even_if_a_selector_matches_it(trip, prefix):
    paused = [{"topic": prefix + "orders.eu", "enabled": False}]

    trip.backup(streams=paused, topicSelectors=selectors([{"glob": prefix + "orders.*"}]))

    assert tables(trip) == {prefix + "orders.us"}


def test_pausing_the_only_stream_does_not_select_every_topic(trip, prefix):
    assert trip.backup(streams=[{"topic": prefix + "users", "enabled": False}])["records"] == 0
    assert not [uri for uri in trip.archive.objects() if uri.endswith(".parquet")]
