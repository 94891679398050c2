"""The life of a Restore: a draft, a pod that is killed, and an end that is final."""

import json

from harness import manifests as m
from harness.server import unique
from harness.topics import filled_topic, numbered, read, without_offsets
from harness.waiting import eventually

RESTORE = "restore/restore"
TOTAL = 1000


def test_a_restore_survives_its_pod_and_never_runs_again(cluster, namespace, kafka, bucket):
    topic, target = filled_topic(kafka, TOTAL, partitions=2), unique("restored")
    restore = m.restore({topic: target}, enabled=None, rateLimit={"recordsPerSecond": 125})
    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.backup(topic, timeout=1), restore])
    namespace.await_status("backup/backup", records=TOTAL)
    namespace.await_status(RESTORE, phase="Draft", recordsRestored=0)
    assert namespace.pods("Restore", "restore") == []

    namespace.patch(RESTORE, enabled=True)
    eventually(lambda: read(kafka, target), "the first transaction", timeout=180)
    [pod] = namespace.pods("Restore", "restore")
    namespace.kubectl("delete", "pod", pod["metadata"]["name"], "--grace-period=0", "--force").ok()
    assert len(read(kafka, target)) < TOTAL
    done = namespace.wait(RESTORE, "Complete")

    assert (done["phase"], done["recordsRestored"]) == ("Succeeded", TOTAL)
    assert without_offsets(kafka.java.dump(target)) == without_offsets(read(kafka, topic))

    # With its target and its Job gone, only status says that it has run.
    kafka.delete_topic(target)
    namespace.kubectl("delete", "jobs", "--selector=segmentry.io/kind=Restore", "--cascade=foreground").ok()
    cluster.operator.kubectl("delete", "pods", "--all").ok()
    namespace.patch(RESTORE, labels={"edited": "yes"})
    after = namespace.await_status(RESTORE, phase="Succeeded")

    assert (after["startTime"], after["completionTime"]) == (done["startTime"], done["completionTime"])
    assert namespace.items("jobs", "segmentry.io/kind=Restore") == []
    assert target not in kafka.topics()


def test_an_eviction_uses_up_no_retry(namespace, kafka, bucket):
    topic, target = filled_topic(kafka, TOTAL), unique("restored")
    restore = m.restore({topic: target}, enabled=None, rateLimit={"recordsPerSecond": 100})
    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.backup(topic, timeout=1), restore])
    namespace.await_status("backup/backup", records=TOTAL)
    namespace.patch(RESTORE, enabled=True)
    eventually(lambda: read(kafka, target), "the first transaction", timeout=180)

    [name] = [pod["metadata"]["name"] for pod in namespace.pods("Restore", "restore")]
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    route = f"/api/v1/namespaces/{namespace.name}/pods/{name}/eviction"
    namespace.kubectl("create", "--raw", route, "-f", "-", stdin=eviction).ok()

    assert namespace.wait(RESTORE, "Complete")["recordsRestored"] == TOTAL
    assert [pod["metadata"]["name"] == name for pod in namespace.pods("Restore", "restore")] == [False]
    [job] = namespace.items("jobs", "segmentry.io/kind=Restore")
    assert job["status"].get("failed", 0) == 0
    assert without_offsets(kafka.java.dump(target)) == without_offsets(read(kafka, topic))


def test_a_restore_across_a_gap_has_an_event(namespace, trip, kafka, bucket):
    topic = filled_topic(kafka, 2)
    trip.backup(topic)
    kafka.produce(topic, numbered(range(2, 7)))
    kafka.delete_records(topic, before=5)
    trip.backup(topic)

    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.restore({topic: unique("restored")})])

    assert namespace.wait("restore/restore", "Complete")["offsetsLost"] == 3
    eventually(lambda: ("Warning", "DataLost") in [event[:2] for event in namespace.events("Restore", "restore")])
