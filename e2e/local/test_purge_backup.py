"""A purge of a Backup's topics: no Table, several topics, keys, headers and undecodable records."""

import pytest

from harness import manifests as m
from harness.purging import Scene, Topic, email, failure, ids, person, trace
from harness.records import Record


@pytest.fixture
def topic(segmentry, kafka, tmp_path):
    return Topic(segmentry, tmp_path, kafka)


@pytest.mark.parametrize(
    ("data", "offsets"),
    [
        pytest.param(ids(2), [0, 2, 3, 4], id="payload"),
        pytest.param("_key\n2\n", [0, 3, 4], id="key"),
        pytest.param("_headers.user\n2\n", [0, 1, 2], id="header"),
        pytest.param("_key,userId\n2,2\n", [0, 2, 3, 4], id="key-and-payload"),
    ],
)
def test_a_tombstone_matches_only_by_key_or_header(topic, data, offsets):
    topic.produce(
        Record.of(person(1), key=b"1", headers=[("other", b"2"), ("user", None)]),
        Record.of(person(2), key=b"2"),
        Record(None, key=b"2"),
        Record(None, key=b"3", headers=[("user", b"2")]),
        Record.of(person(4), headers=[("user", b"1"), ("user", b"2"), ("user", b"3")]),
    )
    topic.request(data)

    status = topic.purge().ok()["purge"]

    assert [record.offset for record in topic.records()] == offsets
    assert status["lastRun"]["undecodableRecords"] == 0


@pytest.fixture
def shop(segmentry, kafka, tmp_path):
    """Three topics: one has `userId`, one has it as `customer.id`, and one has no people."""
    scene = Scene(segmentry, tmp_path)
    payloads = {
        "users": [person(1), person(2)],
        "orders": [{"customer": {"id": user}} for user in (2, 1, 2)],
        "prices": [{"sku": 2}],
    }
    topics = {role: kafka.create_topic() for role in payloads}
    for role, name in topics.items():
        kafka.produce(name, map(Record.of, payloads[role]))

    def purge(*more, **spec):
        backup = [m.event_hub(kafka.bootstrap), scene.storage(), m.backup(*topics.values())]
        return segmentry.run([backup, more, scene.task(backup="backup", **spec)])

    def sizes():
        return {role: len(scene.archive.rows(name)) for role, name in topics.items()}

    return scene, topics, purge, sizes


def test_mappings_find_a_field_and_the_receipt_lists_topics_without_it(shop):
    scene, topics, purge, sizes = shop
    uri = scene.request(ids(2))
    mappings = [{"topic": topics["orders"], "field": "userId", "path": "customer.id"}]

    status = purge(m.table(topics["users"], {"userId": "LONG"}), fieldMappings=mappings).ok()["purge"]

    assert sizes() == {"users": 1, "orders": 1, "prices": 1}
    assert (status["processedInputFiles"], status["recordsPurged"]) == ([uri], 3)
    [receipt] = scene.receipts()
    assert {table["table"]: (table["recordsPurged"], table["missingFields"]) for table in receipt["tables"]} == {
        topics["users"]: (1, []),
        topics["orders"]: (2, []),
        topics["prices"]: (0, ["userId"]),
    }


def test_a_field_must_exist_in_some_topic(shop):
    scene, _, purge, sizes = shop
    uri = scene.request("usrId\n2\n")

    assert "`usrId`; is it `userId`?" in failure(purge(), uri)
    assert sizes() == {"users": 2, "orders": 3, "prices": 1}


def test_a_mapping_to_a_path_that_no_record_has_fails_the_file(shop):
    scene, topics, purge, _ = shop
    uri = scene.request(ids(2))

    result = purge(fieldMappings=[{"topic": topics["orders"], "field": "userId", "path": "custmer.id"}])

    assert "custmer.id" in failure(result, uri)


def test_selectors_narrow_the_topics_and_widening_them_applies_the_file_to_the_rest(shop):
    scene, topics, purge, sizes = shop
    scene.request(ids(2))
    mappings = [{"topic": topics["orders"], "field": "userId", "path": "customer.id"}]

    purge(fieldMappings=mappings, topicSelectors={"excludeMatchers": [{"name": {"literal": topics["users"]}}]}).ok()
    assert sizes() == {"users": 2, "orders": 1, "prices": 1}
    purge(fieldMappings=mappings).ok()
    assert sizes() == {"users": 1, "orders": 1, "prices": 1}


def test_undecodable_records_keep_a_file_unprocessed_until_they_are_accepted(topic):
    broken = [b'{"userId": 2, "email": "cut', b"\xff\xfe", b"userId=2"]
    topic.produce(1, 2, *map(Record, broken))
    uri = topic.request(ids(2))

    for _ in range(2):
        result = topic.purge()
        assert "onUndecodable" in failure(result, uri)
        assert result["purge"]["lastRun"]["undecodableRecords"] == 3
    assert [record.offset for record in topic.records()] == [0, 2, 3, 4]
    assert (topic.archive.holding(trace(2)), topic.receipts()) == ([], [])

    assert topic.purge(onUndecodable="Report").ok()["purge"]["processedInputFiles"] == [uri]
    [receipt] = topic.receipts()
    assert (receipt["recordsPurged"], receipt["undecodableRecords"]) == (1, 3)
    assert receipt["tables"][0]["undecodableRecords"] == 3


def test_an_index_does_not_pass_over_undecodable_records(topic):
    table = m.table(topic.name, {"userId": "LONG"}, inverted=["userId"])
    topic.produce(1, Record(b'{"userId": 2, '))
    uri = topic.request(ids(2))

    result = topic.run(table, m.refresh(), m.purge(topic.directory))

    assert "onUndecodable" in failure(result, uri)


def test_a_request_by_key_needs_no_readable_payload(topic):
    topic.produce(Record(b"\xff", key=trace(1)), Record(b"\xfe", key=trace(2)))
    topic.request(f"_key\n{email(2)}\n")

    status = topic.purge().ok()["purge"]

    assert [record.key for record in topic.records()] == [trace(1)]
    assert status["lastRun"]["undecodableRecords"] == 0


def test_every_generation_of_a_recreated_topic_is_purged(topic, kafka):
    topic.produce(1, 2)
    topic.run().ok()
    kafka.delete_topic(topic.name)
    kafka.create_topic(topic.name)
    topic.produce(2, 3, 4)
    topic.request(ids(2))

    topic.run(topic.task(), onTopicRecreated="NewGeneration").ok()

    assert (sorted(topic.left()), topic.archive.holding(trace(2))) == ([1, 3, 4], [])
    [table] = topic.receipts()[0]["tables"]
    assert [(item["generation"], item["endOffset"]) for item in table["offsets"]] == [(1, 2), (2, 3)]
