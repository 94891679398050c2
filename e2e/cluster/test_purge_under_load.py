"""A backup under load, a scheduled purge and a scheduled refresh on one versioned bucket, while their pods die."""

from collections import Counter

from harness import manifests as m
from harness.archive import Archive
from harness.bucket import read_parquet
from harness.load import Load, holders
from harness.purging import COLUMNS, PART, email, trace
from harness.waiting import eventually

PARTITIONS = 3
PURGE, REFRESH = "segmentpurgetask/purge", "refreshsegmenttask/refresh"
WORKERS = {"Backup": "backup", "SegmentPurgeTask": "purge", "RefreshSegmentTask": "refresh"}
ERASED = (1, 2, 3)


def kill_workers(namespace):
    def running():
        names = {kind: [p["metadata"]["name"] for p in namespace.running(kind, name)] for kind, name in WORKERS.items()}
        assert all(names.values()), names
        return [name for group in names.values() for name in group]

    pods = eventually(running, "a pod of each kind", timeout=180)
    namespace.kubectl("delete", "pod", *pods, "--grace-period=1", "--ignore-not-found").ok()


def test_erased_means_gone_and_the_rest_is_there_once(namespace, segmentry, kafka, minio, proxy):
    bucket = minio.create_bucket(versioned=True)
    archive = Archive(segmentry, bucket)
    topic = kafka.create_topic(partitions=PARTITIONS)
    columns = dict(COLUMNS)
    namespace.apply(
        [
            m.event_hub(kafka.bootstrap),
            m.s3_storage(bucket, endpoint=proxy.endpoint),
            m.table(topic, columns, inverted=["email"]),
            m.backup(topic, timeout=5),
            m.purge(bucket.uri("requests/"), schedule="*/5 * * * * ?"),
            m.refresh(schedule="*/5 * * * * ?"),
        ]
    )

    def erase(user):
        return bucket.put(f"requests/{user}.csv", f"email\n{email(user)}\n")

    def await_erased(user, uri):
        eventually(lambda: uri in namespace.status(PURGE).get("processedInputFiles", []), uri, timeout=240, interval=1)
        assert holders(bucket, trace(user)) == []

    with Load(kafka, topic) as load:
        eventually(lambda: namespace.status("backup/backup").get("records"), "the first commit", timeout=180)
        for user, column in zip(ERASED, "ab", strict=False):
            assert holders(bucket, trace(user))
            # No upload ends until the pods are dead, so each dies with work in hand.
            uploads = proxy.hold(PART, times=None)
            load.replace(user)
            uri = erase(user)
            columns[column] = "INT"
            namespace.apply(m.table(topic, columns, inverted=["email", column]))
            uploads.wait(180)
            kill_workers(namespace)
            uploads.release()
            await_erased(user, uri)

    live = sum(user not in ERASED[:-1] for user, _ in load.sent)
    namespace.await_status("backup/backup", phase="Streaming", lag=0, records=live)
    namespace.await_status("table/users", staleSegments=0)
    namespace.patch(REFRESH, suspend=True)
    namespace.await_status(REFRESH, phase="Succeeded")
    # With no other writer left, the last purge's sweep also takes the versions that the refresh replaced.
    await_erased(ERASED[-1], erase(ERASED[-1]))

    survivors = [value for user, value in load.sent if user not in ERASED]
    versions = [bucket.get(version) for version in bucket.versions("archive/")]
    rows = [row for data in versions if data.startswith(b"PAR1") for row in read_parquet(data).to_pylist()]
    assert Counter(row["_value"] for row in rows) == Counter(survivors)
    assert all({"a", "b"} <= row.keys() for row in rows)
    assert archive.records(topic) == [r for r in kafka.java.dump(topic) if r.payload["userId"] not in ERASED]
    assert archive.holding(*map(trace, ERASED)) == []
    assert bucket.unfinished_uploads() == []
    assert namespace.status(PURGE)["recordsPurged"] == len(load.sent) - len(survivors)
    segmentry.verify(archive.location).ok()
    visible = namespace.dump() + namespace.kubectl("get", "pods", "-o", "yaml").ok().stdout
    assert "@example.com" not in visible
