"""One task and one request file for a person whom each table knows differently."""

import json

import pytest

from harness import manifests as m
from harness.producers import assert_erased, assert_refused, indexes
from harness.purging import COLUMNS, Offline, email, failure, json_lines, people
from harness.records import Record

REQUEST = f"userId,email\n1002,{email(1002)}\n"
EVERYONE = [0, 1, 2]


def test_one_file_covers_every_format(estate):
    estate.request(REQUEST)

    status = estate.purge().ok()["purge"]

    assert estate.offsets() == {label: [0, 2] for label in estate.tables}
    assert (status["recordsPurged"], status["recordsRedacted"], status["lastRun"]["segmentsRewritten"]) == (5, 0, 5)
    [receipt] = estate.receipts()
    missing = {"clicks": ["email"], "payments": ["email"], "orders": ["userId"], "logs": ["userId"], "users": []}
    assert estate.by_label(receipt["tables"], "missingFields") == missing
    assert receipt["undecodableRecords"] == 0


def test_a_dry_run_counts_each_table_and_says_what_it_would_redact(estate):
    estate.run().ok()
    estate.request(REQUEST)
    before = estate.contents()
    task = estate.task(dryRun=True, redact=[{"topic": "users", "paths": ["email"]}])

    status = estate.segmentry.run([estate.storage(), task]).ok()["purge"]

    tables = status["lastRun"]["tables"]
    assert estate.by_label(tables, "recordsMatched") == dict.fromkeys(estate.tables, 1)
    assert estate.by_label(tables, "redactedPaths") == {"users": ["email"]}
    assert "would erase 4 records, and redact email in 1 records of `users`" in status["message"]
    assert estate.contents() == before


def test_selectors_narrow_a_storage(estate):
    estate.request(REQUEST)

    estate.purge(topicSelectors={"excludeMatchers": [{"name": {"literal": "users"}}]}).ok()

    assert estate.offsets() == {label: EVERYONE if label == "users" else [0, 2] for label in estate.tables}


@pytest.mark.parametrize(
    ("data", "input_format"),
    [
        (f"userId,email\n1001,\n,{email(1002)}\n,\n", "CSV"),
        (f"\ufeffUSERID;Email\r\n1001;null\r\n\\N;{email(1002)}\r\n", "CSV"),
        (json_lines([{"userId": 1001}, {"email": email(1002), "userId": None}]), "JSON"),
    ],
)
def test_each_cell_names_the_person_by_itself(segmentry, tmp_path, data, input_format):
    users = Offline(segmentry, tmp_path, [*people(1001, 1002, 1003), {"userId": 1004, "email": ""}, {"email": "x"}])
    users.request(data)

    assert_erased(users, users.purge(match="Any", inputFormat=input_format), left=[2, 3, 4])


def test_a_folder_narrows_each_cell_and_names_nobody(segmentry, tmp_path):
    rows = [{"userId": user, "email": email(user), "tenant": tenant} for tenant in "ab" for user in (1, 2, 3)]
    users = Offline(segmentry, tmp_path, rows)
    users.request(f"userId,email\n1,{email(2)}\n", "tenant=a/a.csv")

    assert_erased(users, users.purge(match="Any"), left=[2, 3, 4, 5])


def test_one_cell_does_not_explain_the_near_miss_of_another(stream):
    stream.values({"zip": "01000", "email": "x"}, {"zip": "2", "email": email(1)})
    stream.request(f"zip,email\n1000,{email(1)}\n")

    assert "leading zeros" in assert_refused(stream, stream.purge(match="Any"), others=[0])


def test_records_that_may_hide_the_other_field_are_undecodable(stream):
    stream.produce(Record(b"\x1f\x8b\x08\x01", b"a"), Record(b"\x1f\x8b\x08\x02", b"b"))
    users = Offline(stream.segmentry, stream.place, people(1))
    uri = stream.request(f"_key,email\na,{email(1)}\n")

    reason = failure(stream.run(users.table, m.purge(stream.directory, storage="sink", match="Any")), uri)

    assert f"1 in `{stream.name}`" in reason


@pytest.mark.parametrize("layout", ["no-column", "column", "inverted", "bloom"])
def test_ignore_case_folds_as_unicode_does(stream, layout):
    names = ["Straße", "STRASSE", "strasse", "Strase", "ΟΔΟΣ", "οδος", "ZOE\u0308", "Zoe"]
    stream.values(*({"name": name} for name in names))
    stream.run(stream.table({"name": "STRING"}, layout)).ok()
    stream.request("Name\nstraße\nΟδοσ\nzoë\n")  # noqa: RUF001

    assert_erased(stream, stream.purge(ignoreCase=["name"]), left=[3, 7])


def test_other_fields_keep_their_case(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"email": "A@x.org", "code": code} for code in ("ab", "AB")])
    users.define({"email": "STRING", "code": "STRING"}, index_config=indexes("inverted", "email"))
    users.request("email,code\na@X.org,ab\n")

    assert_erased(users, users.purge(ignoreCase=["email"]), left=[1])


def test_contains_finds_whole_words_however_the_text_is_written(stream):
    theirs = [
        b"to lee@example.org.",
        b"GET /?to=lee%40example.org&n=1",
        b"caf\xe9 (lee@example.org)",
        b"\x1b[32mlee@example.org\x1b[0m",
        json.dumps({"message": "line\nlee@example.org"}).encode(),
        stream.registry.avro({"type": "record", "name": "Log", "fields": [{"name": "m", "type": "string"}]})(
            {"m": "lee@example.org" + " " * 18}
        ),
    ]
    others = [b"to ann.lee@example.org", b"lee@example.org.uk", b"klee@example.org", b"LEE@example.org", b""]
    stream.values(*others, *theirs)
    stream.request("email\nlee@example.org\n")
    mapping = {"topic": stream.name, "field": "email", "path": "_value", "contains": True}

    assert_erased(stream, stream.purge(fieldMappings=[mapping]), left=range(len(others)))


@pytest.mark.parametrize("record", [b"\x1f\x8b\x08\x00\x01", b"from ann__lee@example.org"])
def test_contains_says_when_it_cannot_tell(stream, record):
    stream.values(b"hello", record)
    stream.request("email\nlee@example.org\n")
    mapping = {"topic": stream.name, "field": "email", "path": "_value", "contains": True}

    assert "undecodable" in assert_refused(stream, stream.purge(fieldMappings=[mapping]), others=[0, 1])


def test_another_meaning_checks_a_processed_file_again(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"userId": 1, "email": "A@x.org"}, {"userId": 2, "email": "b@x.org"}])
    users.request("userId,email\n2,a@x.org\n")

    for spec, left in [({}, [1, 2]), ({"match": "Any"}, [1]), ({"match": "Any", "ignoreCase": ["email"]}, [])]:
        users.purge(**spec).ok()
        assert users.left() == left


@pytest.mark.parametrize(
    ("request_data", "spec", "named"),
    [
        (REQUEST, lambda e: {"fieldMappings": [{"topic": "userz", "field": "email", "path": "a"}]}, "`userz`"),
        (
            REQUEST,
            lambda e: {"fieldMappings": [{**e.mappings[0], "path": "customer.mial"}, e.mappings[1]]},
            "`customer.mial`",
        ),
        (REQUEST, lambda e: {"redact": [{"topic": "userz", "paths": ["email"]}]}, "redact: `userz`"),
        (REQUEST, lambda e: {"redact": [{"topic": "users", "paths": ["email", "emial"]}]}, "`emial`"),
        (REQUEST, lambda e: {"redact": [{"topic": "users", "paths": ["_key"]}]}, "`_key`"),
        (REQUEST, lambda e: {"ignoreCase": ["emial"]}, "ignoreCase: `emial`"),
        (REQUEST, lambda e: {"ignoreCase": ["customer.mail"]}, "`email`"),
        (REQUEST, lambda e: {"traceAllTables": True, "onTrace": "Ignore"}, "traceAllTables"),
        (REQUEST, lambda e: {"backup": "backup"}, "exactly one"),
        ("userId,email\n1002,to\n", lambda e: {}, "line 2: the cell of `email` is too short"),
        (f"userId,email,phone\n1002,{email(1002)},5550100\n", lambda e: {}, "`phone`"),
    ],
)
def test_a_mistake_is_named_before_anything_is_erased(estate, request_data, spec, named):
    estate.request(request_data)

    result = estate.purge(**spec(estate))

    assert (result.code, result["purge"]["phase"]) == (1, "Failed")
    assert named in result["purge"]["message"]
    assert estate.offsets() == dict.fromkeys(estate.tables, EVERYONE)
    assert estate.receipts() == []


@pytest.mark.parametrize("spec", [{"match": "Any"}, {"ignoreCase": ["email"]}, {"traceAllTables": True}])
def test_where_refuses_what_is_about_cells(segmentry, tmp_path, spec):
    users = Offline(segmentry, tmp_path, people(1))
    users.define(COLUMNS)

    assert f"{next(iter(spec))}: it is about the cells" in users.purge(where="userId = 1", **spec)["purge"]["message"]
    assert users.left() == [1]
