"""The pods of a Backup: how many, with which settings, as whom, and on which volume."""

import pytest

from harness import manifests as m
from harness.cli import condition
from harness.records import Record
from harness.round_trip import holds
from harness.server import unique
from harness.settings import REPO
from harness.topics import filled_topic, ids, numbered, read, without_offsets
from harness.waiting import eventually

BACKUP = "backup/backup"


def archived(bucket):
    return sorted(ids(map(Record.from_row, bucket.rows("archive/"))))


def running(namespace):
    return namespace.running("Backup", "backup")


def test_a_work_group_shares_one_topic_and_can_be_resized(namespace, kafka, bucket):
    topic = filled_topic(kafka, 60, partitions=6)
    backup = m.backup(topic, timeout=1, workGroup={"workers": 2})
    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), backup])

    def closed_by_each():
        reports = namespace.status(BACKUP)["workers"].values()
        return [sum(report["progress"]["rollovers"].values()) for report in reports]

    namespace.await_status(BACKUP, phase="Streaming", records=60, partitions=6, lag=0)
    eventually(lambda: closed_by_each() == [3, 3], "each pod to have closed half of the segments")
    assert len(running(namespace)) == 2

    namespace.patch(BACKUP, workGroup={"workers": 3})
    kafka.produce(topic, numbered(range(60, 120), partitions=6))
    eventually(lambda: len(running(namespace)) == 3, "three pods")
    kafka.produce(topic, numbered(range(120, 180), partitions=6))
    namespace.await_status(BACKUP, phase="Streaming", records=180, lag=0)
    assert archived(bucket) == list(range(180))


def test_a_pause_commits_the_open_segments_and_frees_the_pod(namespace, kafka, bucket):
    topic = filled_topic(kafka, 5)
    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.backup(topic)])
    eventually(lambda: namespace.status(BACKUP).get("oldestUncommittedSeconds"), "an open segment", timeout=180)
    assert archived(bucket) == []

    namespace.patch(BACKUP, enabled=False)
    status = namespace.await_status(BACKUP, phase="Paused", records=5, oldestUncommittedSeconds=0, timeout=60)
    eventually(lambda: not running(namespace), "the pod to go")
    assert not holds(status, "Ready")
    assert archived(bucket) == list(range(5))

    kafka.produce(topic, numbered(range(5, 8)))
    namespace.patch(BACKUP, enabled=True, segmentRolloverTriggers={"timeoutSeconds": 1})
    namespace.await_status(BACKUP, phase="Streaming", records=8)
    assert archived(bucket) == list(range(8))


def test_a_store_outage_is_shown_and_waited_out_by_the_same_pod(namespace, kafka, bucket, proxy):
    topic = filled_topic(kafka, 2)
    storage = m.s3_storage(bucket, endpoint=proxy.endpoint)
    namespace.apply([m.event_hub(kafka.bootstrap), storage, m.backup(topic, timeout=1)])
    namespace.await_status(BACKUP, records=2)
    [pod] = running(namespace)

    outage = proxy.reject(status=503, code="ServiceUnavailable")
    kafka.produce(topic, numbered([2]))
    assert condition(namespace.wait(BACKUP, "Ready=False"), "Ready")["reason"] == "StorageUnavailable"
    outage.release()

    namespace.await_status(BACKUP, phase="Streaming", records=3)
    namespace.wait(BACKUP, "Ready")
    assert [found["metadata"]["uid"] for found in namespace.pods("Backup", "backup")] == [pod["metadata"]["uid"]]
    assert archived(bucket) == [0, 1, 2]


def test_pod_settings_reach_the_pods_of_every_kind(namespace, kafka, bucket):
    in_a_zone = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]}
    # No node matches, so each pod stays to be looked at.
    placement = {
        "nodeSelector": {"pool": "absent"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": in_a_zone}},
        "serviceAccountName": "chosen",
    }
    toleration = {"key": "dedicated", "operator": "Equal", "value": "archive", "effect": "NoSchedule"}
    resources = {"requests": {"cpu": "50m", "memory": "100Mi"}, "limits": {"memory": "300Mi"}}
    variable = {"name": "TEAM", "value": "data"}
    settings = {
        **placement,
        "tolerations": [toleration],
        "resources": resources,
        "extraEnvVars": [variable],
        "labels": {"team": "data"},
    }
    topic = kafka.create_topic()
    workloads = [
        m.backup(topic),
        m.offline_table(bucket.uri("input/"), "CSV", {"id": "LONG"}, name="files"),
        m.refresh(),
        m.purge(bucket.uri("requests/")),
        m.restore({topic: unique("restored")}),
    ]
    for workload in workloads:
        workload["spec"].update(settings)
    for account in ("chosen", "overridden"):
        namespace.kubectl("create", "serviceaccount", account).ok()
    storage = m.s3_storage(bucket, serviceAccountName="overridden")

    namespace.apply([m.event_hub(kafka.bootstrap), storage, m.table(topic, {"id": "LONG"}), workloads])

    for kind, name in ((workload["kind"], workload["metadata"]["name"]) for workload in workloads):
        [pod] = eventually(lambda kind=kind, name=name: namespace.pods(kind, name), f"the pod of {kind}")
        [container] = pod["spec"]["containers"]
        assert {field: pod["spec"].get(field) for field in placement} == placement, kind
        assert toleration in pod["spec"]["tolerations"], kind
        assert container["resources"] == resources, kind
        assert variable in container["env"], kind
        assert pod["metadata"]["labels"]["team"] == "data", kind


def test_the_service_account_of_a_storage_gets_the_workers_role_and_no_more(namespace, kafka, bucket):
    namespace.kubectl("create", "serviceaccount", "archive").ok()
    storage = m.s3_storage(bucket, serviceAccountName="archive")

    namespace.apply([m.event_hub(kafka.bootstrap), storage, m.backup(filled_topic(kafka, 3), timeout=1)])

    def may(*action):
        account = f"--as=system:serviceaccount:{namespace.name}:archive"
        return namespace.kubectl("auth", "can-i", *action, account).stdout.strip()

    namespace.await_status(BACKUP, records=3)
    assert [pod["spec"]["serviceAccountName"] for pod in running(namespace)] == ["archive"]
    assert may("patch", "backups.segmentry.io/backup", "--subresource=status") == "yes"
    assert may("patch", "backups.segmentry.io/another", "--subresource=status") == "no"
    assert may("patch", "backups.segmentry.io/backup") == "no"
    assert may("get", "secrets") == "no"

    namespace.kubectl("delete", BACKUP, "--cascade=foreground").ok()
    assert namespace.get("serviceaccount/archive")["metadata"].get("ownerReferences") is None


def test_the_sasl_and_irsa_sample_is_accepted(namespace):
    applied = namespace.kubectl("apply", "--dry-run=server", "-f", REPO / "config/samples/sasl-irsa", "-o", "name")

    assert len(applied.ok().stdout.split()) == 5


@pytest.fixture
def claim(namespace, tmp_path):
    """A claim on the cluster's default storage class or, where it has none, on a directory of the node."""
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    if not namespace.items("storageclasses"):
        anywhere = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}]}
        volume = {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": "1Gi"},
            "local": {"path": str(tmp_path)},
            "nodeAffinity": {"required": anywhere},
            "claimRef": {"namespace": namespace.name, "name": "archive"},
        }
        metadata = {"name": namespace.name}
        namespace.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": volume})
    namespace.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "archive"}, "spec": spec}
    )
    yield "archive"
    namespace.kubectl("delete", "persistentvolume", namespace.name, "--ignore-not-found", "--wait=false").ok()


def test_volume_storage(namespace, kafka, claim):
    topic, target = filled_topic(kafka, 10, partitions=2), unique("restored")
    storage = m.resource("Storage", "sink", volume={"claimName": claim})

    namespace.apply([m.event_hub(kafka.bootstrap), storage, m.backup(topic, timeout=1)])
    namespace.await_status(BACKUP, phase="Streaming", records=10)
    namespace.apply(m.restore({topic: target}))
    namespace.wait("restore/restore", "Complete")

    assert without_offsets(read(kafka, target)) == without_offsets(read(kafka, topic))
