"""A person in a field that nobody has mapped shows up before the receipt does."""

import base64
import json

import pytest

from harness.cli import condition
from harness.producers import avro_record
from harness.purging import Offline, email, failure
from harness.records import Record

ANN = "ann@example.org"
REQUEST = f"email\n{email(1002)}\n"


def traces(scene):
    [receipt] = scene.receipts()
    return {trace["path"]: trace["records"] for trace in receipt["tables"][0]["traces"]}


def test_a_topic_that_calls_the_field_something_else_fails_the_file_until_it_is_mapped(estate):
    uri = estate.request(REQUEST)

    result = estate.purge(match=None, fieldMappings=None)

    reason = failure(result, uri)
    assert f"in `{estate.topics['orders']}` at `customer.mail` (1)" in reason
    assert f"in `{estate.topics['logs']}` at `_value` (1)" in reason
    assert email(1002) not in result.output.lower()
    assert estate.receipts() == []

    estate.purge(match=None).ok()

    [receipt] = estate.receipts()
    assert estate.by_label(receipt["tables"], "traces") == {"clicks": [], "payments": []}
    assert receipt["recordsPurged"] == 3


def test_report_gives_a_receipt_that_fail_does_not_accept(estate):
    uri = estate.request(REQUEST)

    status = estate.purge(fieldMappings=None, onTrace="Report").ok()["purge"]

    found = estate.by_label(estate.receipts()[0]["tables"], "traces")
    assert found["orders"] == [{"path": "customer.mail", "records": 1}]
    assert (status["lastRun"]["tracesFound"], condition(status, "TracesFound")["status"]) == (2, "True")
    assert "traces" in failure(estate.purge(fieldMappings=None), uri)


def test_ignore_searches_nothing_and_so_answers_for_no_search(estate):
    uri = estate.request(REQUEST)

    estate.purge(fieldMappings=None, onTrace="Ignore").ok()

    assert estate.by_label(estate.receipts()[0]["tables"], "traces") == {}
    assert "traces" in failure(estate.purge(fieldMappings=None), uri)


def test_leaving_the_topics_out_gives_a_receipt_for_the_rest(estate):
    uri = estate.request(REQUEST)
    failure(estate.purge(fieldMappings=None), uri)

    estate.purge(fieldMappings=None, topicSelectors={"matchers": [{"name": {"literal": "users"}}]}).ok()

    [receipt] = estate.receipts()
    assert estate.by_label(receipt["tables"], "recordsPurged") == {"users": 1}


def test_all_tables_are_searched_in_every_part_of_what_remains(stream):
    avro = stream.registry.avro(avro_record({"email": "string", "cc": {"type": "array", "items": "string"}}))
    wrapped = base64.b64encode(json.dumps({"by": ANN}).encode()).decode()
    stream.produce(
        Record.of({"email": ANN, "erased": ANN}),
        Record.of({"email": "b", "note": f"ask\n{ANN}."}),
        Record.of({"email": "b", "note": f"jo.{ANN}"}),
        Record.of({"email": "b", "doc": wrapped}),
        Record.of({"email": "b"}, key=ANN.encode(), headers=[("x-user", ANN.encode())]),
        Record(avro({"email": "b", "cc": ["c", ANN]})),
    )
    stream.request(f"email\n{ANN}\n")
    stream.purge().ok()
    assert "traces" not in stream.receipts()[0]["tables"][0]

    stream.purge(traceAllTables=True, onTrace="Report").ok()

    assert traces(stream) == {"note": 1, "doc.by": 1, "_key": 1, "_headers.x-user": 1, "cc": 1}


@pytest.mark.parametrize(
    ("match", "expected"), [("All", {"a": 1, "b": 1}), ("Any", {"a": 2})], ids=["all cells", "a long one"]
)
def test_a_trace_takes_eight_characters(stream, match, expected):
    stream.values({"first": "x", "last": "y"}, {"a": "Annabelle", "b": "Lee"}, {"a": "Annabelle"}, {"b": "Bo Lee"})
    stream.request("first,last\nAnnabelle,Lee\nBo,Lee\n")

    stream.purge(match=match, traceAllTables=True, onTrace="Report").ok()

    assert traces(stream) == expected


def test_numbers_are_found_in_binary_formats(stream):
    avro = stream.registry.avro(avro_record({"id": "long", "owner": "long"}))
    stream.produce(Record(avro({"id": 1, "owner": 123456789}), key=(123456789).to_bytes(8)))
    stream.request("id\n123456789\n")

    stream.purge(traceAllTables=True, onTrace="Report").ok()

    assert traces(stream) == {"owner": 1, "_key": 1}


def test_a_path_shows_nobody(stream):
    stream.produce(
        Record.of({"user": "b", "votes": {"annabelle": 1, "of_annabelle": {"by": "annabelle"}}}),
        Record.of({"user": "b", "inbox": {"bob@example.org": "annabelle", "bo": "annabelle"}}),
        Record.of({"user": "b"}, headers=[("annabelle", b"1")]),
    )
    uri = stream.request("user\nannabelle\nbo\n")

    result = stream.purge(traceAllTables=True)
    failure(result, uri)
    stream.purge(traceAllTables=True, onTrace="Report").ok()

    assert traces(stream) == {"votes.*": 1, "votes.*.by": 1, "inbox.*": 1, "_headers.*": 1}
    assert "annabelle" not in result.output
    assert [uri for uri in stream.archive.holding(b"annabelle") if not uri.endswith(".parquet")] == []


def test_a_payload_that_cannot_be_searched_is_not_taken_as_clean(stream):
    stream.produce(Record(b"\x1f\x8b\x08\x00\x01", key=b"someone else"))
    uri = stream.request(f"_key\n{ANN}\n")

    assert "undecodable" in failure(stream.purge(traceAllTables=True), uri)


def test_a_path_hides_a_name_that_spells_the_key_with_other_punctuation(segmentry, tmp_path):
    scene = Offline(
        segmentry, tmp_path, [{"email": "a@example.org", "by": {"lee_example_org": {"to": "lee@example.org"}}}]
    )
    scene.request("email\nlee@example.org\n")

    result = scene.purge(traceAllTables=True)

    assert ("by.*.to" in result.output, "lee_example" in result.output) == (True, False)
