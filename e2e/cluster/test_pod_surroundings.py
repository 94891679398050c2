"""What a cluster does around a worker: rotated Secrets, sidecars, volumes, deletions and many writers of status."""

import json
import random
from base64 import b64encode

import pytest

from harness import manifests as m
from harness.certificates import issue
from harness.https import serve_https
from harness.minio import ACCESS_KEY, SECRET_KEY
from harness.purging import ids as request_for
from harness.purging import person
from harness.records import Record
from harness.server import unique
from harness.topics import filled_topic, numbered, read, topic_config
from harness.waiting import eventually

BACKUP = "backup/backup"


def test_a_rotated_secret_is_read_with_no_restart_by_hand(namespace, kafka, bucket):
    topic = filled_topic(kafka, 2)
    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.backup(topic, timeout=1)])
    namespace.await_status(BACKUP, records=2)
    [first] = namespace.running("Backup", "backup")

    namespace.apply(m.secret("sink-s3", {"id": ACCESS_KEY, "secret": f"{SECRET_KEY}-rotated"}))
    # Any change to a pod has the kubelet renew its volumes at once, and not within a minute.
    namespace.kubectl("annotate", "pod", first["metadata"]["name"], "example.com/sync=now").ok()

    eventually(lambda: "StorageRefused" in str(namespace.status(BACKUP)), "a pod to use the new key", timeout=180)


def test_extra_volumes_are_mounted_and_no_user_is_fixed(namespace, bucket):
    files = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": {"a.csv": "id\n1\n"}}
    bucket.put("input/a.csv", "id\n1\n")
    volume, mount = {"name": "files", "configMap": {"name": "files"}}, {"name": "files", "mountPath": "/files"}
    table = m.offline_table(
        bucket.uri("input/"), "CSV", {"id": "LONG"}, extraVolumes=[volume], extraVolumeMounts=[mount]
    )

    namespace.apply([files, m.s3_storage(bucket), table])

    namespace.await_status("table/users", rows=1)
    pod = namespace.pods("Table", "users")[0]["spec"]
    assert mount in pod["containers"][0]["volumeMounts"]
    assert "runAsUser" not in {**pod["securityContext"], **pod["containers"][0]["securityContext"]}


def test_a_deleted_task_withdraws_its_request_and_the_restore_goes_on(segmentry, namespace, kafka, bucket, archive):
    topic, target = kafka.create_topic(config={"flush.ms": "7000"}), unique("restored")
    kafka.produce(topic, [Record.of(person(user)) for user in (1, 2)])
    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.backup(topic, timeout=1)])
    namespace.await_status(BACKUP, records=2)
    namespace.patch(BACKUP, enabled=False)
    namespace.await_status(BACKUP, phase="Paused")
    uri = bucket.put("requests/a.csv", request_for(2))
    namespace.apply(m.purge(bucket.uri("requests/"), backup="backup"))
    namespace.await_status("purge/purge", processingInputFiles=[uri], recordsPurged=1)
    restore = m.restore({topic: target})
    restore["spec"]["config"]["topics"][0]["configs"] = {"flush.ms": None}
    namespace.kubectl("create", "-f", segmentry.write(restore)).ok()

    namespace.kubectl("delete", "purge/purge").ok()

    assert [entry["state"] for entry in segmentry.receipts(archive.location, "--all")] == ["Withdrawn"]
    namespace.wait("restore/restore", "Complete")
    assert (len(read(kafka, target)), topic_config(kafka, target)["flush.ms"] == "7000") == (1, False)


def test_each_of_twenty_workers_is_heard(namespace, kafka, bucket):
    topic = filled_topic(kafka, 20, partitions=20)
    backup = m.backup(topic, timeout=1, workGroup={"workers": 20}, resources={"requests": {"cpu": "10m"}})

    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), backup])

    namespace.await_status(BACKUP, phase="Streaming", records=20, partitions=20, lag=0, timeout=300)
    kafka.produce(topic, numbered(range(20, 40), partitions=20))

    def closed_by_each():
        return [
            sum(report["progress"]["rollovers"].values()) for report in namespace.status(BACKUP)["workers"].values()
        ]

    eventually(lambda: closed_by_each() == [2] * 20, "each worker's second segment to show", timeout=180)


def test_a_negative_number_is_refused_when_it_is_applied(namespace):
    refused = namespace.try_apply(m.backup("orders", workGroup={"workers": -1}, terminationGracePeriodSeconds=-5))

    assert (refused.code, "workers" in refused.stderr, "terminationGracePeriodSeconds" in refused.stderr) == (
        1,
        True,
        True,
    )


def test_a_spool_on_a_small_disk_closes_segments_early(namespace, kafka, bucket):
    topic, source = kafka.create_topic(), random.Random(1)
    kafka.produce(topic, [Record(source.randbytes(20_000)) for _ in range(1500)])
    disk = {
        "extraVolumes": [{"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "12Mi"}}],
        "extraVolumeMounts": [{"name": "small", "mountPath": "/small"}],
        "extraEnvVars": [{"name": "TMPDIR", "value": "/small"}],
    }

    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), m.backup(topic, timeout=10, **disk)])

    assert namespace.await_status(BACKUP, records=1500)["rollovers"]["spool"] > 0
    assert len(namespace.pods("Backup", "backup")) == 1


@pytest.fixture
def sidecars(namespace, tmp_path):
    """Gives each pod of the namespace a container that never ends, as a service mesh does."""

    def inject(call):
        request = json.loads(call.body)["request"]
        worker = request["object"]["spec"]["containers"][0]
        sidecar = {field: worker[field] for field in ("image", "imagePullPolicy", "securityContext")}
        sidecar |= {"name": "sidecar", "args": ["run", "-f", "-"], "stdin": True}
        patch = b64encode(json.dumps([{"op": "add", "path": "/spec/containers/0", "value": sidecar}]).encode()).decode()
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        return 200, {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

    authority = issue(tmp_path, "authority")
    with serve_https(inject, issue(tmp_path, "webhook", authority)) as url:
        webhook = {
            "name": "sidecar.example.com",
            "clientConfig": {"url": url, "caBundle": b64encode(authority.pem.read_bytes()).decode()},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        namespace.apply({**kind, "metadata": {"name": namespace.name}, "webhooks": [webhook]})
        yield
        namespace.kubectl("delete", kind["kind"], namespace.name).ok()


@pytest.mark.usefixtures("sidecars")
def test_a_sidecar_that_never_ends_holds_no_run_up(namespace, bucket):
    bucket.put("input/a.csv", "userId\n1\n2\n")
    bucket.put("requests/a.csv", request_for(2))
    table = m.offline_table(bucket.uri("input/"), "CSV", {"userId": "LONG"}, terminationGracePeriodSeconds=1)
    namespace.apply([m.s3_storage(bucket), table])
    [pod] = eventually(lambda: namespace.pods("Table", "users"), "the load's pod")
    assert len(pod["spec"]["containers"]) == 2
    namespace.await_runs("table/users", succeeded=1)

    namespace.apply(m.purge(bucket.uri("requests/"), terminationGracePeriodSeconds=1))

    assert namespace.await_runs("purge/purge", succeeded=1)["recordsPurged"] == 1
    eventually(lambda: not namespace.running("SegmentPurgeTask", "purge"), "the pod to go", timeout=120)
