"""Request files: their formats, the ways in which people save them, and the ones that cannot be used."""

import gzip
import io
import json
import re

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.cli import condition
from harness.purging import Offline, email, failure, ids, json_lines, people, person, trace

# A double cannot tell this from its neighbours.
HUGE = 2**53 + 1


def as_avro(rows):
    schema = {"type": "record", "name": "Request", "fields": [{"name": "userId", "type": ["null", "long"]}]}
    out = io.BytesIO()
    fastavro.writer(out, schema, rows, codec="deflate")
    return out.getvalue()


def as_parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


def as_csv(rows):
    return ids(*("null" if row["userId"] is None else row["userId"] for row in rows))


@pytest.fixture
def users(segmentry, tmp_path):
    return Offline(segmentry, tmp_path, people(1, 2, 3, 4))


@pytest.mark.parametrize(
    ("input_format", "name", "write"),
    [
        pytest.param(None, "a.csv", as_csv, id="csv"),
        pytest.param("CSV", "a.csv.gz", lambda rows: gzip.compress(as_csv(rows).encode()), id="gzip"),
        pytest.param("JSON", "a.json", lambda rows: json.dumps(rows, indent=2), id="json-array"),
        pytest.param("JSON", "a.json", json_lines, id="json-as-lines"),
        pytest.param("JSONL", "a.jsonl", json_lines, id="json-lines"),
        pytest.param("AVRO", "a.avro", as_avro, id="avro"),
        pytest.param("PARQUET", "a.parquet", as_parquet, id="parquet"),
    ],
)
def test_each_format_matches_ids_exactly_and_skips_null(segmentry, tmp_path, input_format, name, write):
    users = Offline(segmentry, tmp_path, people(1, 2, HUGE - 1, HUGE, HUGE + 1))
    uri = users.request(write([{"userId": 2}, {"userId": None}, {"userId": HUGE}]), name)

    status = users.purge(inputFormat=input_format).ok()["purge"]

    assert users.left() == [1, HUGE - 1, HUGE + 1]
    assert (status["phase"], status["processedInputFiles"], status["recordsPurged"]) == ("Succeeded", [uri], 2)
    assert status["lastRun"]["rowsSkipped"] == 1


def test_files_name_different_fields_and_a_row_needs_all_of_its_own(segmentry, tmp_path):
    names = [("A", "X"), ("A", "Y"), ("B", "X"), ("B", "Y"), ("C", "Z"), ("C", "Z"), ("C", "Z")]
    users = Offline(segmentry, tmp_path, [person(n, first=a, last=b) for n, (a, b) in enumerate(names)])
    files = [
        users.request(f"email\n{email(4)}\n", "emails.csv"),
        users.request(ids(5), "ids.csv"),
        users.request("first,last\nA,X\nB,Y\n", "names.csv"),
    ]

    status = users.purge().ok()["purge"]

    assert users.left() == [1, 2, 6]
    assert sorted(status["processedInputFiles"]) == files


def test_the_directory_is_read_recursively_without_hidden_names(segmentry, bucket):
    users = Offline(segmentry, bucket, people(1, 2, 3, 4))
    nested = users.request(ids(2), "2026/01/a b+c.csv")
    users.request("", "2026/")
    users.request(ids(1), ".draft.csv")
    users.request(ids(3), "_temporary/a.csv")
    bucket.put("requests-old/a.csv", ids(4))

    assert users.purge().ok()["purge"]["processedInputFiles"] == [nested]
    assert users.left() == [1, 3, 4]


def test_empty_and_null_rows_are_skipped_and_reported_by_line(segmentry, tmp_path):
    surnames = ["Null", "null", "", None, "NULL", "Kept"]
    users = Offline(segmentry, tmp_path, [person(n, first="A", last=last) for n, last in enumerate(surnames)])
    filler = "B,Absent\n" * 20
    uri = users.request(f"first,last\nA,Null\n{filler}A,null\nA,NULL\nA,\nB,Absent\n,Kept\n")

    status = users.purge().ok()["purge"]

    assert users.left("last") == ["null", "", None, "Kept"]
    assert (status["processedInputFiles"], status["lastRun"]["rowsSkipped"]) == ([uri], 3)
    skipped = condition(status, "RowsSkipped")
    assert (skipped["status"], "a.csv" in skipped["message"]) == ("True", True)
    assert {"23", "25", "27"} <= set(re.findall(r"\d+", skipped["message"].rpartition("a.csv")[2]))
    assert users.receipts()[0]["rowsSkipped"] == 3


ROWS = f"2,{email(2)}\n4,{email(4)}\n"
CLEAN = f"userId,email\n{ROWS}"


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param("\ufeff" + CLEAN, id="bom"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(CLEAN.replace("\n", "\r"), id="cr"),
        pytest.param(CLEAN.rstrip(), id="no-last-newline"),
        pytest.param(f"USERID,Email\n{ROWS}", id="header-case"),
        pytest.param(CLEAN.replace(",", " , ").replace("\n", " \n"), id="spaces"),
        pytest.param(CLEAN.replace(",", ";"), id="semicolons"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param(re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN), id="quoted"),
        pytest.param("\n" + CLEAN.replace("\n", "\n\n"), id="blank-lines"),
        pytest.param(CLEAN + ",\n,\n", id="empty-rows"),
        pytest.param(CLEAN.replace("\n", ",\n"), id="empty-column"),
        pytest.param("Erasure requests,\n,\n" + CLEAN, id="title-rows"),
        pytest.param("Exported:,2026-01-31\n" + CLEAN, id="label-row"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(users, saved):
    uri = users.request(saved)

    assert users.purge().ok()["purge"]["processedInputFiles"] == [uri]
    assert users.left() == [1, 3]


def test_a_title_above_a_single_column_is_not_taken_for_the_header(users):
    users.request("Erasure requests\n\n" + ids(2))

    users.purge().ok()

    assert users.left() == [1, 3, 4]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param("usrId\n3\n", "no field `usrId`; is it `userId`", id="misspelt-field"),
        pytest.param("userId,shoeSize\n3,44\n", "shoeSize", id="one-unknown-field"),
        pytest.param(ids(3, "1.23457E+15"), "line 3.*spreadsheet|spreadsheet.*line 3", id="mangled-id"),
        pytest.param(f"userId,email\n3,{email(3)},extra\n", "line 2", id="extra-cell"),
        pytest.param(f'email\n"{email(3)}\n{email(4)}\n', "quote", id="unclosed-quote"),
        pytest.param(b"email\nus\xe9r@example.com\n", "UTF-8", id="another-encoding"),
        pytest.param("", "empty|header", id="no-bytes"),
        pytest.param("3,Ann Lee\nuserId,email\n", "above its header", id="sorted-with-its-header"),
        pytest.param("Ann Lee\nemail\nZoe Young\n", "above its header", id="one-column-sorted"),
        pytest.param(f"userId\n9\nemail\n{email(3)}\n", "line 3 .*another header", id="two-files-joined"),
        pytest.param(f'email\n"{email(3)}\nx\n"{email(4)}\n', "more than a key", id="two-stray-quotes"),
        pytest.param(f'email\n"{email(3)}, {email(4)}"\n', "more than a key", id="two-addresses"),
        pytest.param(ids('"3, 4"'), "more than a key", id="two-ids"),
        pytest.param(ids("3 # ticket 7"), "more than a key", id="comment"),
        pytest.param(ids(9).encode("utf-16") + b"3\n4\n", "plain digits", id="two-encodings"),
        pytest.param(f"email\nAnn <{email(3)}>\n", "undecodable", id="display-name"),
        pytest.param("a." * 30_000 + "a\n3\n", "100 parts", id="endless-name"),
    ],
)
def test_an_unusable_file_fails_alone_with_its_cause(users, data, cause):
    bad, good = users.request(data, "a.csv"), users.request(ids(2), "b.csv")

    result = users.purge()

    assert re.search(cause, failure(result, bad))
    assert result["purge"]["processedInputFiles"] == [good]
    assert condition(result["purge"], "Failed")["status"] == "True"
    assert [receipt["file"] for receipt in users.receipts()] == [good]
    assert users.left() == [1, 3, 4]


@pytest.mark.parametrize(
    ("input_format", "data"),
    [
        ("JSON", '[{"userId": 2}, {"userId": 3'),
        ("JSON", '[{"userId": 1.23457E+15}]'),
        ("JSONL", '{"userId": 2}\nuserId\n'),
        ("JSONL", '{"userId": 2, "userId": 3}\n'),
        ("AVRO", as_avro([{"userId": 2}])[:-8]),
        ("PARQUET", as_parquet([{"userId": 2}])[:-8]),
    ],
    ids=[
        "json-cut-short",
        "json-mangled-id",
        "json-lines-stray-text",
        "json-repeated-name",
        "avro-cut-short",
        "parquet-cut-short",
    ],
)
def test_a_damaged_file_is_not_applied_in_part(users, input_format, data):
    uri = users.request(data, "requests")

    assert failure(users.purge(inputFormat=input_format), uri)
    assert users.left() == [1, 2, 3, 4]


def test_a_failed_file_is_tried_again(users):
    uri = users.request("phone\n555-0100\n")
    assert "phone" in failure(users.purge(), uri)
    users.add([person(5, phone="555-0100")])

    status = users.purge().ok()["purge"]

    assert (status["processedInputFiles"], status["failedInputFiles"]) == ([uri], [])
    assert users.left() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(f"email\n{email(2)}\n", id="processed"),
        pytest.param(f"userId,email\n,{email(2)}\n", id="skipped"),
        pytest.param(f"{email(2)}\n{email(2)}\n", id="no-header"),
        pytest.param(f"userId\n{email(2)}\n", id="wrong-type"),
        pytest.param(f"email\n{email(2)},{email(2)}\n", id="extra-cell"),
    ],
)
def test_keys_are_never_printed(users, data):
    uri = users.request(data)

    result = users.segmentry.run(users.manifests(users.task()), env={"SEGMENTRY_LOG": "debug"})

    assert uri in result.stdout
    assert email(2) not in result.output
    assert [uri for uri in users.archive.holding(trace(2)) if "/segments/" not in uri] == []


def test_a_first_input_file_that_spells_a_column_otherwise_is_not_loaded(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"User Id": 1, "email": email(1)}])

    [refused] = users.run()["users"]["failedInputFiles"]

    assert "lacks `userId`, and has `User Id`" in refused["reason"]
