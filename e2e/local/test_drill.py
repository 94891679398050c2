"""RestoreDrill: it succeeds only on what it has read back from Kafka."""

import base64
import json
import random

import pytest

from harness import manifests as m
from harness import shop
from harness.confluent import Confluent
from harness.keys import Key, openssl
from harness.proxy import Match
from harness.purging import Topic, ids
from harness.records import Record
from harness.round_trip import failure, holds
from harness.server import unique
from harness.topics import days_ago, filled_topic, numbered, recreate
from harness.waiting import eventually


@pytest.fixture
def prefix():
    """The broker is shared with other tests."""
    return f"__{unique('drill')}-"


def scratch(kafka, prefix):
    return [topic for topic in kafka.topics() if topic.startswith(prefix)]


def assert_tidy(kafka, prefix, *kept):
    eventually(lambda: scratch(kafka, prefix) == list(kept), "the scratch topics to go")


def test_every_record_of_a_small_archive_is_compared(trip, kafka, prefix):
    plain = filled_topic(kafka, 30, partitions=3)
    changelog = kafka.create_topic(config={"cleanup.policy": "compact", "min.compaction.lag.ms": str(10**12)})
    odd = [Record(None, b"k", [("h", None), ("h", b"")], days_ago(400)), Record(b"", b"k", timestamp=days_ago(1))]
    kafka.java.produce(changelog, odd)
    trip.backup(plain, changelog)
    recreate(kafka, plain, range(5))
    trip.backup(plain, onTopicRecreated="NewGeneration")

    status = trip.run(m.drill(topicPrefix=prefix)).ok()["drill"]

    run = status["lastRun"]
    assert (run["topics"], run["recordsCompared"], run["mismatches"]) == (2, 37, 0)
    assert (run["estimatedRestoreSeconds"] > 0, run["recoveryPointSeconds"] < 3600) == (True, True)
    assert status["lastSuccessTime"]
    assert_tidy(kafka, prefix)


def test_successive_runs_cover_the_archive(trip, kafka, prefix):
    topic, noise = kafka.create_topic(partitions=2), random.Random(1)
    kafka.produce(topic, [Record(b"x" + noise.randbytes(1000), partition=number % 2) for number in range(120)])
    stored = trip.backup(topic, size="25 KiB")["bytes"]
    drill = m.drill(topicPrefix=prefix, maxBytesPerTopic=int(stored * 0.38))

    compared = [trip.run(drill).ok()["drill"]["lastRun"]["recordsCompared"] for _ in range(4)]

    assert (sum(compared[:3]), max(compared) < 60, compared[3]) == (120, True, compared[0])


def test_a_damaged_segment_fails_it_by_name_and_the_others_are_tried(trip, kafka, prefix):
    broken, whole = filled_topic(kafka, 3), filled_topic(kafka, 4)
    trip.backup(broken, whole)
    success = trip.run(m.drill(topicPrefix=prefix)).ok()["drill"]["lastSuccessTime"]
    [segment] = trip.archive.segments(broken)
    trip.archive.put(segment["uri"], bytes(segment["bytes"]))

    status = failure(trip.run(m.drill(topicPrefix=prefix)), "drill")

    assert (broken in status["message"], status["lastRun"]["recordsCompared"]) == (True, 4)
    assert status["lastSuccessTime"] == success
    assert_tidy(kafka, prefix)


def test_framed_payloads_must_decode_with_the_saved_schemas(trip, kafka, segmentry, prefix):
    topic = kafka.create_topic()
    with Confluent() as registry:
        kafka.produce(topic, shop.orders(registry.client(), topic, range(8)))
        trip.backup(topic)
        assert "lacks schema" in failure(trip.run(m.drill(topicPrefix=prefix)), "drill")["message"]
        hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url})
        segmentry.run([hub, trip.archive.storage, m.backup(topic)]).ok()

    assert trip.run(m.drill(topicPrefix=prefix)).ok()["drill"]["lastRun"]["recordsCompared"] == 8


def test_a_refused_write_fails_it(trip, kafka, segmentry, prefix):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record(b"x" * 5000)])
    trip.backup(topic)
    hub = m.event_hub(kafka.bootstrap, properties={"message.max.bytes": "1000"})

    status = failure(segmentry.run([hub, trip.archive.storage, m.drill(topicPrefix=prefix)]), "drill")

    assert (topic in status["message"], "write" in status["message"]) == (True, True)
    assert_tidy(kafka, prefix)


def held_drill(scene, proxy, kafka, prefix):
    """A rule that holds the first read of a segment once a scratch topic exists."""
    rule = proxy.hold(Match("GET", r"\.parquet", lambda _: bool(scratch(kafka, prefix))))
    return rule, [scene.hub, scene.storage(proxy), m.drill(topicPrefix=prefix)]


@pytest.fixture
def scene(segmentry, bucket, kafka):
    scene = Topic(segmentry, bucket, kafka)
    scene.produce(*range(6))
    scene.run().ok()
    return scene


def test_a_record_that_the_archive_lacks_is_a_mismatch(scene, kafka, segmentry, proxy, prefix):
    rule, manifests = held_drill(scene, proxy, kafka, prefix)
    with segmentry.start(manifests) as drill:
        rule.wait()
        kafka.produce(scratch(kafka, prefix)[0], [Record(b"a stranger")])
        rule.release()
        status = failure(drill.wait(), "drill")

    assert (status["lastRun"]["mismatches"], "partition 0" in status["message"]) == (1, True)


def test_it_deletes_what_a_killed_run_left_and_nothing_else(scene, kafka, segmentry, proxy, prefix):
    rule, manifests = held_drill(scene, proxy, kafka, prefix)
    with segmentry.start(manifests) as drill:
        rule.wait()
        drill.kill()
    rule.release()
    [left] = scratch(kafka, prefix)
    theirs = kafka.create_topic(f"{left}-copy")

    segmentry.run(manifests).ok()

    assert_tidy(kafka, prefix, theirs)


def test_a_purge_goes_on_meanwhile_and_makes_no_mismatch(scene, kafka, segmentry, proxy, prefix):
    rule, manifests = held_drill(scene, proxy, kafka, prefix)
    with segmentry.start(manifests) as drill:
        rule.wait()
        scene.request(ids(2))
        assert scene.purge().ok()["purge"]["recordsPurged"] == 1
        rule.release()
        run = drill.wait().ok()["drill"]["lastRun"]

    assert (run["recordsCompared"], run["mismatches"]) == (5, 0)
    assert_tidy(kafka, prefix)


def test_the_report_is_signed(trip, kafka, prefix, tmp_path):
    key, topic = Key(tmp_path), filled_topic(kafka, 3)
    trip.backup(topic)

    run = trip.run(key.secret, m.drill(topicPrefix=prefix, signingKeyFrom=key.reference)).ok()["drill"]["lastRun"]

    report = json.loads(trip.archive.get(run["report"]))
    signed, (payload, signature) = report.pop("signed"), (tmp_path / name for name in ("payload", "signature"))
    payload.write_bytes(base64.b64decode(signed["payload"]))
    signature.write_bytes(base64.b64decode(signed["signature"]))
    openssl("pkeyutl", "-verify", "-pubin", "-inkey", key.public, "-rawin", "-in", payload, "-sigfile", signature)
    assert json.loads(payload.read_bytes()) == report
    assert (report["succeeded"], report["topics"][0]["recordsCompared"]) == (True, 3)


def test_with_nothing_to_restore_it_proves_nothing(trip, kafka):
    trip.backup(filled_topic(kafka, 1))
    nothing = {"matchers": [{"name": {"literal": "absent"}}]}

    assert "nothing is proved" in failure(trip.run(m.drill(topicSelectors=nothing)), "drill")["message"]


@pytest.mark.parametrize("spec", [{"topicPrefix": ""}, {"topicPrefix": "a b"}, {"maxBytesPerTopic": "much"}])
def test_a_bad_setting_is_named(trip, spec):
    assert next(iter(spec)) in trip.run(m.drill(**spec)).stderr


def test_a_gap_before_the_first_segment_is_said(trip, kafka, prefix):
    topic = kafka.create_topic()
    trip.backup(topic)
    kafka.produce(topic, numbered(range(10)))
    kafka.delete_records(topic, before=4)
    trip.backup(topic)

    status = trip.run(m.drill(topicPrefix=prefix)).ok()["drill"]

    assert (status["lastRun"]["recordsCompared"], holds(status, "DataLost")) == (6, True)
