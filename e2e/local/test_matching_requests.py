"""What a request means, how it keeps that meaning, and what is said about it."""

import time
from datetime import datetime

import pytest

from harness import manifests as m
from harness.producers import assert_erased, assert_erased_or_refused, assert_refused, avro_record, offsets
from harness.purging import COLUMNS, Offline, email, ids, people
from harness.records import Record
from harness.server import unique
from harness.tables import ingestion


@pytest.mark.parametrize(
    ("paths", "layout"), [(("after.id", "before.id"), "no-column"), (("before.id", "after.id"), "inverted")]
)
def test_a_field_mapped_to_two_paths_matches_at_either(stream, paths, layout):
    stream.values({"after": {"id": 7}}, {"before": {"id": 7}}, {"before": {"id": 8}, "after": {"id": 8}})
    stream.request(ids(7))
    table = stream.table({"after.id": "LONG", "before.id": "LONG"}, layout)

    assert_erased(stream, stream.run(table, stream.task(fieldMappings=stream.mappings("userId", *paths))), left=[2])


def test_a_field_mapped_to_a_key_a_header_and_the_payload_matches_at_any(stream):
    stream.produce(
        Record(None, b"7"),
        Record.of({"id": 8}, headers=[("user", b"7")]),
        Record.of({"id": 7}, key=b"8"),
        Record.of({"id": 8}, key=b"8", headers=[("user", b"8")]),
    )
    stream.request(ids(7))

    assert_erased(
        stream, stream.purge(fieldMappings=stream.mappings("userId", "_key", "_headers.user", "id")), left=[3]
    )


@pytest.mark.parametrize("cause", ["column", "indexed-column", "always-null", "avro-schema", "transform-left-out"])
def test_a_field_that_no_record_has_shown_fails_the_file(stream, cause):
    rows = [{"id": 70707}, {"id": 8}]
    if cause in ("always-null", "avro-schema"):
        rows = [{**row, "userId": None} for row in rows]
    if cause == "avro-schema":
        rows = map(stream.registry.avro(avro_record({"id": "long", "userId": ["null", "long"]})), rows)
    stream.values(*rows)
    stream.request(ids(70707))
    layout = {"indexed-column": "inverted", "always-null": "no-column", "avro-schema": "no-column"}.get(cause, "column")
    config = ingestion({"userId": "Groovy({id}, id)"}) if cause == "transform-left-out" else None

    result = stream.run(stream.table({"userId": "LONG"}, layout, config=config), stream.task())

    reason = assert_refused(stream, result, others=[0, 1])
    assert ("userId" in reason, stream.name in reason, "70707" in reason) == (True, True, False), reason
    assert stream.receipts() == []


@pytest.mark.parametrize("null_handling", [False, True], ids=["defaults", "nulls"])
def test_a_loaded_column_that_nothing_fills_fails_the_file(segmentry, tmp_path, null_handling):
    users = Offline(segmentry, tmp_path, [{"id": 7, "email": email(7)}])
    users.define(COLUMNS, index_config={"nullHandlingEnabled": null_handling})
    users.request(ids(7))

    reason = assert_refused(users, users.purge(), others=[0])

    assert ("userId" in reason, "users" in reason) == (True, True), reason


@pytest.mark.parametrize("inverted", [[], ["userId"]], ids=["scanned", "indexed"])
def test_one_record_of_someone_else_shows_a_field(segmentry, tmp_path, inverted):
    users = Offline(segmentry, tmp_path, [{"email": email(1)}], people(8), [{"email": email(2)}])
    users.define(COLUMNS, inverted=inverted)
    users.request(ids(7))

    assert_erased(users, users.run(m.refresh(), users.task()), left=[0, 1, 2])


def test_a_target_with_no_records_needs_show_no_field(stream):
    stream.request(ids(7))

    assert_erased(stream, stream.run(stream.table(COLUMNS), stream.task()), left=[])


@pytest.mark.parametrize(
    "later",
    [{"customer": "user.id"}, {}, {"uid": "order.id"}],
    ids=["renamed", "dropped", "derived-from-another-field"],
)
def test_a_persistent_request_keeps_the_meaning_of_its_column(segmentry, tmp_path, later):
    def define(transforms):
        users.define({"n": "INT", **dict.fromkeys(transforms, "LONG")}, config=ingestion(transforms))

    rows = [{"n": 0, "user": {"id": user}, "order": {"id": order}} for user, order in [(7, 8), (8, 7)]]
    users = Offline(segmentry, tmp_path, rows)
    define({"uid": "user.id"})
    users.request("uid\n7\n")
    assert_erased(users, users.purge(persistent=True), left=[1])
    define(later)
    users.add(rows)

    result = users.purge(persistent=True)

    if result.code == 0:
        assert offsets(users) == [1, 3]
    else:
        assert {1, 3} <= set(offsets(users))
        assert ["uid" in file["reason"] for file in result["purge"]["failedInputFiles"]] == [True]


def test_a_waiting_request_keeps_the_meaning_of_its_column(stream):
    def table(name):
        return m.table(stream.name, {name: "LONG"}, config=ingestion({name: "user.id"}))

    stream.values({"user": {"id": 7}}, {"user": {"id": 8}})
    stream.run(table("uid")).ok()
    stream.values({"user": {"id": 7}})
    uri = stream.request("uid\n7\n")
    assert stream.run(table("uid"), stream.task(), enabled=False)["purge"]["processingInputFiles"] == [uri]

    assert_erased_or_refused(stream, stream.run(table("customer"), stream.task()), others=[1])


@pytest.mark.parametrize("persistent", [False, True], ids=["once", "persistent"])
def test_an_edited_task_checks_a_processed_file_again_over_the_receipts_offsets(stream, persistent):
    changes = [{"after": {"id": 7}}, {"before": {"id": 7}}, {"before": {"id": 8}}]
    stream.values(*changes)
    stream.request(ids(7))

    def purge(*paths):
        return stream.purge(fieldMappings=stream.mappings("userId", *paths), persistent=persistent)

    assert_erased(stream, purge("after.id"), left=[1, 2])
    stream.values(*changes)

    assert_erased(stream, purge("before.id", "after.id"), left=[2, 5] if persistent else [2, 3, 4, 5])
    ends = {item["endOffset"] for receipt in stream.receipts() for item in receipt["tables"][0]["offsets"]}
    assert max(ends) == (6 if persistent else 3)


def test_after_an_edit_newer_data_needs_a_new_file(stream):
    stream.values({"id": 8, "owner": 7})
    stream.request(ids(7))
    assert_erased(stream, stream.purge(fieldMappings=stream.mappings("userId", "id")), left=[0])
    stream.values({"id": 8, "owner": 7}, {"id": 8, "owner": 8})

    assert_erased(stream, stream.purge(fieldMappings=stream.mappings("userId", "owner")), left=[1, 2])
    stream.request(ids(7), "b.csv")
    assert_erased(stream, stream.purge(fieldMappings=stream.mappings("userId", "owner")), left=[2])


def test_an_edit_that_changes_no_meaning_checks_nothing_again(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(7, 8))
    users.request(ids(7))
    users.purge().ok()
    receipts = users.receipts()
    users.add(people(7))

    assert_erased(users, users.purge(maxInputFiles=5, schedule="0 0 * * * ?"), left=[1, 2])
    assert users.receipts() == receipts


def test_one_tasks_receipt_does_not_answer_for_another_meaning(stream):
    stream.values({"buyer": 7, "seller": 8}, {"buyer": 8, "seller": 7}, {"buyer": 8, "seller": 9})
    stream.request(ids(7))
    buyers = stream.task(name="buyers", fieldMappings=stream.mappings("userId", "buyer"))

    result = stream.run(buyers, stream.task(fieldMappings=stream.mappings("userId", "seller")))

    assert_erased(stream, result, left=[2])


@pytest.mark.parametrize("selecting", [[], ["backup"], ["backup", "purge"]], ids=["streams", "backup", "both"])
def test_a_mapping_whose_topic_is_misspelt_is_refused(stream, selecting):
    stream.values({"userId": 7, "owner": 8}, {"userId": 8, "owner": 7})
    stream.request(ids(7))
    # The pattern would take the misspelt topic, if there were one.
    misspelt, selectors = f"{stream.name}s", {"topicSelectors": {"matchers": [{"name": {"glob": f"{stream.name}*"}}]}}
    mappings = [{"topic": misspelt, "field": "userId", "path": "owner"}]
    task = stream.task(fieldMappings=mappings, **(selectors if "purge" in selecting else {}))

    result = stream.run(task, **({"streams": None, **selectors} if selecting else {}))

    assert (result.code, misspelt in result.output) == (1, True), result.output
    assert (offsets(stream), stream.receipts()) == ([0, 1], [])


def test_a_mapping_whose_path_is_misspelt_is_refused_beside_a_good_one(stream):
    stream.values({"after": {"id": 8}}, {"before": {"id": 7}})
    stream.request(ids(7))

    result = stream.purge(fieldMappings=stream.mappings("userId", "befor.id", "after.id"))

    assert "befor.id" in assert_refused(stream, result, others=[0])


@pytest.mark.parametrize("path", ["lower(email)", "first || last"])
def test_a_mapping_whose_path_is_an_expression_is_told_so(stream, path):
    stream.values({"email": "A", "first": "a", "last": ""})
    stream.run().ok()
    stream.request("who\na\n")

    result = stream.purge(fieldMappings=stream.mappings("who", path))

    assert (result.code, "expression" in result.output) == (1, True), result.output
    assert (offsets(stream), stream.receipts()) == ([0], [])


@pytest.mark.parametrize(
    ("data", "input_format"),
    [
        pytest.param("userId,Remarks\n7,rang on Monday\n", "CSV", id="csv"),
        pytest.param("Remarks;userId\n;7\nrang on Monday;8\n", "CSV", id="partly-empty"),
        pytest.param('{"userId": 7, "Remarks": "rang on Monday"}', "JSON", id="json"),
    ],
)
def test_an_extra_column_is_named(segmentry, tmp_path, data, input_format):
    users = Offline(segmentry, tmp_path, people(7, 8))
    users.request(data)

    reason = assert_refused(users, users.purge(inputFormat=input_format), others=[0, 1])

    assert ("Remarks" in reason, "users" in reason, "Monday" in reason) == (True, True, False), reason


def times(receipt):
    return [datetime.fromisoformat(receipt[name]) for name in ("processedAt", "lastProcessedAt")]


@pytest.mark.parametrize("spec", [{"persistent": True}, {"where": "userId = 7"}], ids=["persistent", "where"])
def test_a_request_that_runs_again_keeps_its_first_time(segmentry, tmp_path, spec):
    users = Offline(segmentry, tmp_path, people(7, 8))
    users.request(ids(7))
    users.purge(**spec).ok()
    [first] = users.receipts()
    users.add(people(7))
    time.sleep(1.1)  # A receipt's times may be whole seconds.

    users.purge(**spec).ok()

    [second] = users.receipts()
    assert second["processedAt"] == first["processedAt"]
    assert times(first)[0] == times(first)[1] < times(second)[1]
    assert (second["recordsPurged"], first["matcher"], second["matcher"]) == (2, 2, 2)


@pytest.mark.parametrize("spec", [{}, {"where": "userId = 7"}], ids=["files", "where"])
def test_a_dry_run_says_what_would_be(segmentry, tmp_path, spec):
    users = Offline(segmentry, tmp_path, people(7, 8))
    users.request(ids(7))

    result = users.purge(dryRun=True, **spec).ok()

    assert "would erase 1 " in result["purge"]["message"]
    assert "was erased" not in result.output
    assert (offsets(users), users.receipts()) == ([0, 1], [])


def test_a_dry_run_over_undecodable_records_says_what_would_be(stream):
    stream.values({"userId": 7}, b"not json")
    stream.request(ids(7))

    result = stream.purge(dryRun=True)

    assert "would be" in assert_refused(stream, result, others=[0, 1])
    assert "was erased" not in result.output


def test_a_dry_run_refuses_what_a_real_one_would(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"email": email(7)}])
    users.request(ids(7))

    assert "userId" in assert_refused(users, users.purge(dryRun=True), others=[0])


def states(scene):
    return sorted((item["file"], item["state"].lower()) for item in scene.receipts("--all"))


@pytest.mark.parametrize("change", ["removed", "overwritten"])
def test_a_request_that_is_taken_away_before_it_is_processed_is_withdrawn(segmentry, kafka, stream, change):
    stream.produce(1, 2)
    stream.run().ok()
    stream.produce(2, 3)
    uri = stream.request(ids(2))
    assert stream.run(stream.task(), enabled=False)["purge"]["processingInputFiles"] == [uri]
    if change == "removed":
        stream.archive.delete(uri)
    else:
        stream.request(ids(3))

    result = stream.purge()

    # Removing a file in the middle of its work fails that one run, so that somebody notices.
    assert result.code == (change == "removed"), result.output
    status = result["purge"]
    processed = [uri] if change == "overwritten" else []
    assert stream.left() == ([1, 2] if processed else [1, 2, 3])
    assert (status["processingInputFiles"], status["processedInputFiles"]) == ([], processed)
    assert [receipt["file"] for receipt in stream.receipts()] == processed
    assert status.get("withdrawnInputFiles") == [uri]
    assert states(stream) == [*((file, "processed") for file in processed), (uri, "withdrawn")]
    printed = segmentry("receipts", stream.archive.location).ok().stdout
    assert ("Withdrawn" in printed, uri in printed) == (True, True), printed
    target = unique("restored")
    stream.run(m.restore({stream.name: target})).ok()
    assert kafka.end_offsets(target)[0] >= len(stream.left())


def test_a_request_that_failed_part_of_the_way_can_be_withdrawn(stream):
    stream.values({"userId": 7}, b"not json")
    uri = stream.request(ids(7))
    assert_refused(stream, stream.purge(), others=[1])
    stream.archive.delete(uri)

    status = stream.purge().ok()["purge"]

    assert (status.get("withdrawnInputFiles"), status["failedInputFiles"]) == ([uri], [])
    assert (states(stream), stream.receipts()) == ([(uri, "withdrawn")], [])


def test_a_processed_file_that_is_removed_is_not_withdrawn(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(7, 8))
    uri = users.request(ids(7))
    users.purge().ok()
    users.archive.delete(uri)

    status = users.purge().ok()["purge"]

    assert (status.get("withdrawnInputFiles", []), states(users)) == ([], [(uri, "processed")])


def test_one_persons_exact_match_does_not_excuse_anothers_near_miss(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"id": 1001, "zip": "01234"}, {"id": 1002, "zip": "5678"}])
    users.define({"id": "LONG"})
    users.request("id,zip\n1001,1234\n1002,5678\n")

    assert "leading zeros" in assert_refused(users, users.purge(), others=[0])


@pytest.mark.parametrize("row", [{}, {"date": "2026-12-30"}], ids=["no-such-field", "same-date"])
def test_a_calendar_folder_only_sorts_requests(segmentry, tmp_path, row):
    users = Offline(segmentry, tmp_path, [{"userId": 7, **row}, {"userId": 8, **row}])
    users.request(ids(7), "date=2026-12-30/a.csv")

    assert_erased(users, users.purge(), left=[1])


def test_a_calendar_folder_that_a_record_contradicts_fails_the_file(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"userId": 7, "date": "2026-01-01"}])
    users.request(ids(7), "date=2026-12-30/a.csv")

    assert "folder" in assert_refused(users, users.purge(), others=[0])


@pytest.mark.parametrize("persistent", [False, True], ids=["new-file", "persistent"])
def test_a_misspelt_alternative_is_noticed_once_its_parent_is_filled(segmentry, tmp_path, persistent):
    users = Offline(segmentry, tmp_path, [{"n": n, "after": {"id": n}, "before": None} for n in (7, 9)])
    users.define({"n": "INT"})
    mappings = [{"topic": "users", "field": "id", "path": path} for path in ("after.id", "before.idd")]
    users.request("id\n7\n")
    users.purge(fieldMappings=mappings, persistent=persistent).ok()
    users.add([{"n": 1, "after": None, "before": {"id": 7}}])
    if not persistent:
        users.request("id\n7\n", "b.csv")

    result = users.purge(fieldMappings=mappings, persistent=persistent)

    assert (result.code, "before.idd" in result["purge"]["message"]) == (1, True), result.output


def test_a_list_of_user_names_with_no_header_is_not_quoted(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(7))
    users.request("alice\ncarol\n")

    result = users.purge()

    assert (result.code, "alice" in result.output) == (1, False), result.output
