"""Back up, lose the pod, purge and refresh, with helm and kubectl alone; pyarrow checks the bucket."""

import hashlib
import json

from harness import manifests as m
from harness.proxy import Match
from harness.records import Record
from harness.waiting import eventually

TOTAL = 200_000
# From here on, too few to fill a segment.
LATE = TOTAL - 30
PARTITIONS = 3
SIZE = 256 * 1024
COLUMNS = {"userId": "LONG", "firstName": "STRING", "lastName": "STRING"}
# Of these three, only the one with both names is erased.
NAMES = {900: ("Rare", "Name"), 901: ("Rare", "Other"), 902: ("Other", "Name")}
ERASED_BY_ID = (17, 4242)
ERASED = (*ERASED_BY_ID, 900)


def event(n):
    user = n % 5000
    first, last = NAMES.get(user, (f"First{user % 70}", f"Last{user % 71}"))
    return {
        "n": n,
        "userId": user,
        "firstName": first,
        "lastName": last,
        "email": f"user-{user}@example.com",
        "country": ("NO", "PE", "UA", "IN", "LV", "AZ", "KE")[n % 7],
        "session": hashlib.sha256(str(n).encode()).hexdigest()[:24],
    }


def records(numbers):
    return (Record.of(event(n), key=str(n).encode(), partition=n % PARTITIONS) for n in numbers)


def test_whole_path(namespace, kafka, bucket, proxy):
    topic = kafka.create_topic(partitions=PARTITIONS)
    kafka.produce(topic, records(range(TOTAL // 2)))
    namespace.apply(
        [
            m.event_hub(kafka.bootstrap),
            m.s3_storage(bucket, endpoint=proxy.endpoint),
            m.table(topic, COLUMNS),
            m.backup(topic, size="256 KiB", timeout=10),
        ]
    )
    namespace.wait("backup/backup", "Ready")
    eventually(lambda: namespace.status("backup/backup").get("records"), "the first commit", timeout=180)

    # With an upload held, the pod cannot finish its work in the moment between SIGTERM and SIGKILL.
    upload = proxy.hold(Match("PUT", "/segments/"))
    kafka.produce(topic, records(range(TOTAL // 2, LATE)))
    upload.wait()
    [killed] = [pod["metadata"]["name"] for pod in namespace.pods("Backup", "backup")]
    assert namespace.status("backup/backup")["records"] < LATE
    namespace.kubectl("delete", "pod", killed, "--grace-period=1").ok()
    upload.release()
    namespace.await_status("backup/backup", phase="Streaming", records=LATE, lag=0)
    kafka.produce(topic, records(range(LATE, TOTAL)))
    namespace.await_status("backup/backup", phase="Streaming", records=TOTAL, lag=0)
    namespace.wait("backup/backup", "CaughtUp")
    assert killed not in [pod["metadata"]["name"] for pod in namespace.pods("Backup", "backup")]

    sizes, tables = bucket.sizes("archive/"), bucket.parquet("archive/")
    assert sum(sizes[key] >= SIZE for key in tables) >= 2 * PARTITIONS, "too few size rollovers"
    assert max(sizes[key] for key in tables) <= SIZE * 1.25
    late = [sizes[key] for key, table in tables.items() if int(table["_key"][0].as_py()) >= LATE]
    assert len(late) == PARTITIONS
    assert max(late) < SIZE / 10
    assert namespace.status("backup/backup")["rollovers"]["timeout"] >= PARTITIONS

    traces = [f"user-{user}@".encode() for user in ERASED]
    assert bucket.holding(*traces, prefix="archive/")
    ids = bucket.put("requests/ids.csv", "userId\n" + "".join(f"{user}\n" for user in ERASED_BY_ID))
    namespace.apply(m.purge(bucket.uri("requests/")))
    assert namespace.wait("segmentpurgetask/purge", "Complete")["processedInputFiles"] == [ids]
    names = bucket.put("requests/names.csv", "firstName,lastName\nRare,Name\n")
    namespace.trigger("segmentpurgetask/purge", "again")
    survivors = [n for n in range(TOTAL) if n % 5000 not in ERASED]
    purge = namespace.await_status(
        "segmentpurgetask/purge", phase="Succeeded", recordsPurged=TOTAL - len(survivors), processingInputFiles=[]
    )
    assert sorted(purge["processedInputFiles"]) == [ids, names]
    assert bucket.holding(*traces, prefix="archive/") == []

    segments = len(bucket.parquet("archive/"))
    namespace.apply(m.table(topic, {**COLUMNS, "country": "STRING"}, inverted=["country"]))
    namespace.await_status("table/users", segments=segments, staleSegments=segments)
    namespace.apply(m.refresh())
    assert namespace.wait("refreshsegmenttask/refresh", "Complete")["lastRun"]["segmentsRefreshed"] == segments
    namespace.await_status("table/users", phase="Ready", rows=len(survivors), staleSegments=0)

    rows = sorted(bucket.rows("archive/"), key=lambda row: int(row["_key"]))
    assert len(rows) == len(survivors)
    for row, n in zip(rows, survivors, strict=True):
        payload = event(n)
        expected = {column: payload[column] for column in (*COLUMNS, "country")}
        expected.update(_offset=n // PARTITIONS, _key=str(n).encode(), _value=json.dumps(payload).encode())
        assert {column: row[column] for column in expected} == expected
    assert bucket.holding(*traces, prefix="archive/") == []
    assert bucket.unfinished_uploads() == []
