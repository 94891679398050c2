"""When a request file is applied, applied again or deleted, and the receipt that it leaves."""

import os
import time
from datetime import datetime

import pytest

from harness import manifests as m
from harness.purging import PART, Offline, email, failure, ids, json_lines, people


def now():
    return time.time_ns() // 1_000_000


@pytest.fixture(params=["s3", "directory"])
def users(request, segmentry, bucket, tmp_path):
    return Offline(segmentry, bucket if request.param == "s3" else tmp_path, people(1, 2, 3, 4))


def test_a_second_run_does_nothing(users):
    uri = users.request(ids(2))
    started = now()
    first = users.purge().ok()["purge"]
    assert started <= first["watermarkStartTimeMs"] <= now()
    segments, receipts = users.segments(), users.receipts()

    second = users.purge().ok()["purge"]

    assert (second["processedInputFiles"], second["recordsPurged"]) == ([uri], 1)
    assert (second["lastRun"]["recordsPurged"], second["lastRun"]["segmentsRewritten"]) == (0, 0)
    assert second["watermarkStartTimeMs"] == first["watermarkStartTimeMs"]
    assert (users.segments(), users.receipts()) == (segments, receipts)


def test_a_file_that_changes_or_is_dropped_again_is_processed_again(users):
    for data, left in [(ids(1), [2, 3, 4]), (ids(1, 2), [3, 4]), (ids(1, 3), [4])]:
        uri = users.request(data)
        users.purge().ok()
        assert users.left() == left

    users.add(people(3, 5))
    users.purge().ok()
    assert users.left() == [4, 3, 5], "a processed file was applied to later data"

    users.archive.delete(uri)
    users.request(ids(1, 3))
    status = users.purge().ok()["purge"]
    assert users.left() == [4, 5]
    assert (status["processedInputFiles"], status["recordsPurged"]) == ([uri], 4)
    assert [receipt["recordsPurged"] for receipt in users.receipts("--file", uri)] == [1, 1, 1, 1]


def test_a_file_older_than_the_watermark_is_processed(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2, 3))
    users.request(ids(1), "b.csv")
    users.purge().ok()
    users.request(ids(2), "a.csv")
    os.utime(tmp_path / "requests/a.csv", (86_400, 86_400))

    users.purge().ok()

    assert users.left() == [3]


def test_a_file_overwritten_during_its_run_is_not_taken_as_done(segmentry, bucket, proxy):
    users = Offline(segmentry, bucket, people(1, 2, 3))
    users.run().ok()
    uri = users.request(ids(1))
    upload = proxy.hold(PART)

    with segmentry.start(users.manifests(users.task(deleteProcessedFiles=True), via=proxy)) as run:
        upload.wait()
        users.request(ids(2))
        upload.release()
        run.wait().ok()

    assert bucket.get(uri) == ids(2).encode()
    users.purge(deleteProcessedFiles=True).ok()
    assert users.left() == [3]
    assert bucket.keys("requests/") == []


def test_persistent_applies_the_files_still_there_to_new_and_backfilled_data(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path)
    source = users.add(people(1, 2, 3))
    users.request(ids(2), "kept.csv")
    withdrawn = users.request(ids(3), "withdrawn.csv")
    users.purge(persistent=True).ok()
    assert users.left() == [1]
    users.archive.delete(withdrawn)
    users.archive.put(source, json_lines(people(1, 2, 3, 4)))
    users.add(people(2, 5))

    status = users.purge(persistent=True).ok()["purge"]

    assert sorted(users.left()) == [1, 3, 4, 5]
    assert (status["lastRun"]["recordsPurged"], status["recordsPurged"]) == (2, 4)
    assert users.purge(persistent=True).ok()["purge"]["lastRun"]["segmentsRewritten"] == 0


@pytest.mark.parametrize("versioned", [False, True], ids=["directory", "versioned"])
def test_processed_files_are_deleted_and_failed_ones_stay(segmentry, minio, tmp_path, versioned):
    bucket = minio.create_bucket(versioned=True)
    users = Offline(segmentry, bucket if versioned else tmp_path, people(1, 2))
    good, bad = users.request(ids(2), "good.csv"), users.request("usrId\n1\n", "bad.csv")

    for _ in range(2):
        result = users.purge(deleteProcessedFiles=True)
        assert failure(result, bad)
        assert result["purge"]["processedInputFiles"] == [good]

    there = [version.key for version in bucket.versions("requests/")]
    there += [str(path.relative_to(tmp_path)) for path in tmp_path.glob("requests/*")]
    assert there == ["requests/bad.csv"]


def test_deleting_an_overwritten_file_does_not_revive_its_earlier_version(segmentry, minio):
    users = Offline(segmentry, minio.create_bucket(versioned=True), people(1, 2, 3))
    users.request(ids(1))
    users.request(ids(2))

    for _ in range(2):
        users.purge(deleteProcessedFiles=True).ok()

    assert users.left() == [1, 3]


def test_persistent_and_deleting_are_refused_together(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2))
    uri = users.request(ids(2))

    result = users.purge(persistent=True, deleteProcessedFiles=True)

    assert (result.code, "deleteProcessedFiles" in result.output) == (1, True), result.output
    assert users.archive.get(uri)


def second_table(users):
    users.archive.put("orders/a.json", json_lines(people(2, 7)))
    return m.offline_table(users.archive.uri("orders/"), "JSON", {"userId": "LONG"}, name="orders")


def test_two_tasks_share_a_directory(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2))
    uri = users.request(ids(2))

    result = users.run(second_table(users), users.task(), users.task(name="other", table="orders")).ok()

    assert result["purge"]["processedInputFiles"] == result["other"]["processedInputFiles"] == [uri]
    assert users.left() == [1]
    assert [row["userId"] for row in users.archive.rows("orders")] == [7]


@pytest.mark.parametrize("read", ["requests/", "requests/eu/"], ids=["same", "nested"])
def test_files_that_another_task_reads_are_not_deleted(segmentry, tmp_path, read):
    users = Offline(segmentry, tmp_path, people(1, 2))
    uri = users.request(ids(2), "eu/a.csv")
    reader = m.purge(users.archive.uri(read), name="orders-purge", table="orders")

    result = users.run(second_table(users), users.task(deleteProcessedFiles=True), reader)

    assert (result.code, result["purge"]["phase"]) == (1, "Failed")
    assert "orders-purge" in result["purge"]["message"]
    assert users.archive.get(uri)


def test_a_run_takes_at_most_its_share_of_files(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2, 3, 4))
    for user in (1, 2, 3):
        users.request(ids(user), f"{user}.csv")

    assert [users.purge(maxInputFiles=2)["purge"]["totalProcessedInputFiles"] for _ in range(2)] == [2, 3]
    large = users.request(ids(*range(1000)), "large.csv")
    assert "maxInputSize" in failure(users.purge(maxInputSize="1 KiB"), large)
    assert users.left() == [4]


def test_requests_are_read_from_another_storage(segmentry, bucket, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2))
    uri = bucket.put("requests/a.csv", ids(2))
    manifests = users.manifests(
        m.s3_storage(bucket, name="inbox"), m.purge(bucket.uri("requests/"), inputStorage="inbox")
    )

    result = segmentry.run(manifests, env={"AWS_SECRET_ACCESS_KEY": "wrong"}).ok()

    assert (result["purge"]["processedInputFiles"], users.left()) == ([uri], [1])


def test_each_file_gets_a_receipt_without_keys(segmentry, bucket):
    users = Offline(segmentry, bucket, people(1, 2, 2), people(2, 3))
    data = f"email\n{email(2)}\nnull\n"
    started = now()
    uri, unmatched = users.request(data), users.request(ids(9), "b.csv")
    users.purge().ok()

    [receipt] = users.receipts("users", "--file", uri)

    assert (receipt["file"], receipt["task"]) == (uri, "purge")
    seen, processed = (datetime.fromisoformat(receipt[at]).timestamp() for at in ("firstSeenAt", "processedAt"))
    assert started // 1000 <= seen <= processed <= time.time()
    assert (receipt["recordsPurged"], receipt["rowsSkipped"], receipt["undecodableRecords"]) == (3, 1, 0)
    assert "Kafka" in str(receipt["notErased"])
    [table] = receipt["tables"]
    assert (table["table"], table["recordsPurged"], table["segmentsRewritten"]) == ("users", 3, 2)
    assert table["offsets"] == [{"generation": 1, "partition": 0, "endOffset": 5}]
    assert {item["file"]: item["recordsPurged"] for item in users.receipts()} == {uri: 3, unmatched: 0}
    printed = segmentry("receipts", users.archive.location).ok().stdout
    assert uri in printed
    assert email(2) not in printed + str(receipt)
