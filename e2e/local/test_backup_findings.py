"""With nothing set, a Backup commits in time, takes only what it was given, and says what it could not do."""

import pytest

from harness import manifests as m
from harness.cli import condition
from harness.producers import MockRegistry
from harness.records import Record
from harness.round_trip import RoundTrip, holds
from harness.tables import Offline, columns
from harness.topics import filled_topic, ids, numbered, recreate
from harness.waiting import eventually


@pytest.mark.parametrize("timeout", [None, 3600])
def test_a_quiet_partition_is_committed_before_kafka_deletes_it(segmentry, trip, kafka, timeout):
    topic = filled_topic(kafka, 2, config={"retention.ms": "20000"})

    with segmentry.follow(trip.manifests(m.backup(topic, timeout=timeout))):
        eventually(lambda: ids(trip.archive.records(topic)) == [0, 1], "the open segment to be committed")


@pytest.mark.parametrize(
    "nothing", [{"streams": []}, {"topicSelectors": {"matchers": []}}], ids=["streams", "matchers"]
)
def test_an_empty_list_chooses_no_topic(trip, kafka, nothing):
    filled_topic(kafka, 1)

    status = trip.run(m.backup(**nothing))["backup"]

    assert (trip.archive.objects(), condition(status, "CaughtUp")["reason"]) == ([], "NoTopics")


@pytest.mark.parametrize(
    ("has_registry", "schema", "cause"),
    [(False, None, "no `schemaRegistry`"), (True, None, "has not given"), (True, {"type": "nonsense"}, "unusable")],
    ids=["no registry", "404", "unusable"],
)
def test_records_whose_schema_is_missing_are_a_condition(segmentry, kafka, archive, has_registry, schema, cause):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record(b"\0\0\0\0\7\2")])
    with MockRegistry() as registry:
        if schema:
            registry.avro(schema, schema_id=7)
        hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url} if has_registry else None)

        status = segmentry.run([hub, archive.storage, m.backup(topic)]).ok()["backup"]

    assert holds(status, "SchemasMissing")
    assert cause in condition(status, "SchemasMissing")["message"]


def test_a_topic_that_was_deleted_before_it_was_all_archived_is_not_called_whole(trip, kafka):
    topic = filled_topic(kafka, 3)
    assert condition(trip.backup(topic), "DataLost")["status"] == "False"
    kafka.produce(topic, numbered([3, 4]))
    recreate(kafka, topic, [5])

    status = trip.backup(topic, onTopicRecreated="NewGeneration")

    assert condition(status, "DataLost")["status"] == "Unknown"


def test_a_backup_goes_to_another_cluster_and_back_and_takes_all_topics_beside_an_offline_table(
    segmentry, trip, kafka, start_kafka
):
    topic = filled_topic(kafka, 2)
    other = RoundTrip(segmentry, start_kafka(), trip.archive)
    other.kafka.produce(other.kafka.create_topic(topic), numbered([10]))
    files = Offline(segmentry, trip.archive)
    files.put([{"id": 1}])
    trip.backup(topic)

    other.run(files.manifests(columns(id="LONG"))[1], m.backup(onTopicRecreated="NewGeneration")).ok()
    kafka.produce(topic, numbered([2]))
    trip.backup(topic, onTopicRecreated="NewGeneration")

    assert sorted(ids(trip.archive.records(topic))) == [0, 1, 2, 10]
