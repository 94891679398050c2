"""What Prometheus sees of a namespace with every kind in it, and that the operator then leaves it alone."""

import time
from dataclasses import dataclass

import pytest
from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.parser import text_string_to_metric_families

from harness import manifests as m
from harness import tables
from harness.bucket import Bucket
from harness.cluster import KINDS, RELEASE, new_namespace
from harness.operator_api import READ, operator_api, reach, rule, token
from harness.proxy import FaultProxy
from harness.purging import PART, email, json_lines, people
from harness.server import unique
from harness.topics import filled_topic
from harness.waiting import eventually

ERASED = 73519024681
# Longer than any interval at which the operator looks at a resource again.
QUIET_SECONDS = 16


def scrape(pod, port=9000):
    with reach(pod, port) as api:
        answer = api.get("/metrics")
    assert (answer.status, answer.headers.get_content_type()) == (200, "application/openmetrics-text")
    return answer.text


def scrape_worker(namespace, kind, name):
    [pod] = namespace.pods(kind, name)
    [port] = [port["containerPort"] for port in pod["spec"]["containers"][0]["ports"] if port["name"] == "metrics"]
    return scrape(pod, port)


def samples(text):
    return [sample for family in openmetrics.text_string_to_metric_families(text) for sample in family.samples]


def values(text, namespace, kind, name):
    """One resource's samples, as `name` or `name:value of another label`, without the prefix."""
    own = {"namespace": namespace.name, "kind": kind, "name": name}
    found = {}
    for sample in samples(text):
        if own.items() <= sample.labels.items():
            others = [value for label, value in sorted(sample.labels.items()) if label not in own]
            key = ":".join([sample.name.removeprefix("segmentry_"), *others])
            assert key not in found, sample
            found[key] = sample.value
    return found


def assert_has(found, expected):
    assert {key: found.get(key) for key in expected} == expected, found


@dataclass(frozen=True)
class Scene:
    bucket: Bucket
    purging_operator: str
    """The operator's metrics while the purge was held with another run queued; the next is its pod's."""
    purging_worker: str


@pytest.fixture(scope="module")
def namespace(cluster):
    with new_namespace() as namespace:
        yield namespace


@pytest.fixture(scope="module")
def scene(cluster, namespace, shared_kafka, shared_minio):
    shared_kafka.start()
    bucket, topic = shared_minio.create_bucket(), filled_topic(shared_kafka, 10, partitions=2)
    odd = [{"userId": "none"}, {"userId": 7}, {"userId": 7}, *[{"userId": 8, "email": "x" * 600}] * 3]
    bucket.put("data/a.json", json_lines([*people(1, ERASED, ERASED), *odd]))
    columns = {"userId": "LONG", "email": "STRING"}
    table = m.offline_table(bucket.uri("data/"), "JSON", columns, config=tables.ingestion(drop="userId = 7"))
    bucket.put("requests/a.csv", f"email\n{email(ERASED)}\n")
    bucket.put("broken/a.csv", f"email,userId\n{email(ERASED)}\n")
    with FaultProxy(shared_minio.port) as proxy:
        storages = [m.s3_storage(bucket, endpoint=proxy.endpoint), m.s3_storage(bucket, name="topics", prefix="topics")]
        namespace.apply(
            [m.event_hub(shared_kafka.bootstrap), storages, table, m.backup(topic, sink="topics", timeout=1)]
        )
        namespace.await_status("table/users", phase="Ready")
        upload = proxy.hold(PART)
        namespace.apply([m.purge(bucket.uri("requests/")), m.purge(bucket.uri("broken/"), name="broken")])
        namespace.await_status("backup/backup", records=10)
        namespace.apply(m.restore({topic: unique("restored")}, source="topics"))
        upload.wait(180)
        namespace.trigger("purge/purge", "again")
        namespace.await_status("purge/purge", totalProcessingInputFiles=1)
        namespace.await_runs("restore/restore", succeeded=1)
        held = scrape(cluster.replicas()[0]), scrape_worker(namespace, "SegmentPurgeTask", "purge")
        upload.release()
        namespace.await_runs("purge/broken", failed=1)
        namespace.await_status("purge/purge", recordsPurged=2)
        table["spec"]["tableConfig"]["tableIndexConfig"]["invertedIndexColumns"] = ["userId"]
        namespace.apply(table)
        namespace.await_status("table/users", phase="Ready", staleSegments=1)
        namespace.apply([m.refresh(), m.merge(suspend=True), m.drill(suspend=True)])
        namespace.await_runs("purge/purge", succeeded=2)
        namespace.await_runs("refresh/refresh", succeeded=1)
        namespace.await_status("table/users", staleSegments=0)
    return Scene(bucket, *held)


def test_a_purge_in_progress(namespace, scene):
    operator = values(scene.purging_operator, namespace, "SegmentPurgeTask", "purge")
    worker = values(scene.purging_worker, namespace, "SegmentPurgeTask", "purge")

    assert_has(operator, {"task_running": 1, "task_queued": 1, "purge_files:processing": 1, "purge_records_total": 0})
    assert 0 < operator["purge_oldest_unprocessed_seconds"] < 600
    assert_has(worker, {"worker_purge_files:processing:0": 1, "worker_purge_records_total:0": 0})


def test_both_replicas_count_what_was_done(cluster, namespace, scene):
    sizes = [size for key, size in scene.bucket.sizes("topics/").items() if key.endswith(".parquet")]
    purge = namespace.status("purge/purge")
    expected = {
        ("Backup", "backup"): {
            "resource_phase:Streaming": 1,
            "resource_condition:Ready": 1,
            "backup_lag": 0,
            "backup_gaps": 0,
            "backup_oldest_uncommitted_seconds": 0,
            "backup_records": 10,
            "backup_read_records_total": 10,
            "backup_segments": len(sizes),
            "backup_bytes": sum(sizes),
            "backup_rollovers_total:timeout": len(sizes),
            "backup_rollovers_total:size": 0,
        },
        ("Table", "users"): {"table_segments": 1, "table_stale_segments": 0, "task_runs_total:succeeded": 2},
        ("SegmentPurgeTask", "purge"): {
            "task_runs_total:succeeded": 2,
            "task_runs_total:failed": 0,
            "task_running": 0,
            "task_queued": 0,
            "task_duration_seconds_total": purge["runTotals"]["seconds"],
            "task_last_duration_seconds": purge["lastRun"]["durationSeconds"],
            "purge_records_total": 2,
            "purge_files:processed": 1,
            "purge_files:processing": 0,
            "purge_oldest_unprocessed_seconds": 0,
        },
        ("SegmentPurgeTask", "broken"): {
            "resource_phase:Failed": 1,
            "task_runs_total:failed": 1,
            "purge_files:failed": 1,
        },
        ("RefreshSegmentTask", "refresh"): {"refresh_segments:refreshed": 1, "refresh_segments:failed": 0},
        ("Restore", "restore"): {"restore_records": 10, "task_runs_total:succeeded": 1},
    }
    leading = {}

    for pod in cluster.replicas():
        text = scrape(pod)
        for resource, wanted in expected.items():
            assert_has(values(text, namespace, *resource), wanted)
        assert values(text, namespace, "SegmentPurgeTask", "broken")["purge_oldest_unprocessed_seconds"] > 0
        [leader] = [sample.value for sample in samples(text) if sample.name == "segmentry_operator_leader"]
        leading[leader] = pod["metadata"]["name"]

    assert purge["runTotals"]["seconds"] > 0
    assert (sorted(leading), leading[1]) == ([0, 1], cluster.leader())


def test_the_rows_of_a_load_are_counted(namespace, scene):
    found = values(scene.purging_operator, namespace, "Table", "users")

    assert_has(found, {"table_rows": 9, "incomplete_rows": 1, "dropped_rows": 2, "sanitized_rows": 3})


@pytest.mark.usefixtures("scene")
def test_a_backup_pod_exports_its_own_share(namespace):
    found = values(scrape_worker(namespace, "Backup", "backup"), namespace, "Backup", "backup")

    expected = {"lag:0": 0, "read_records_total:0": 10, "rollovers_total:timeout:0": 2}
    assert_has(found, {f"worker_backup_{key}": value for key, value in expected.items()})
    assert found["worker_backup_read_bytes_total:0"] >= 10 * len('{"id": 0}')


def test_every_kind_is_shown_and_no_purge_key(cluster, namespace, scene):
    with operator_api(cluster) as api:
        overview = api.using(token(namespace, rule(READ))).get("/overview")
        places = {
            "overview": overview.text,
            "metrics": api.get("/metrics").text + scene.purging_operator + scene.purging_worker,
            "resources": namespace.kubectl("get", "segmentry,events,pods", "-o", "json").ok().stdout,
            "logs": namespace.logs() + cluster.operator.logs(),
        }

    assert [place for place, text in places.items() if str(ERASED) in text] == []
    assert {item["kind"] for item in overview.json()["resources"]} == set(KINDS)
    assert {item["kind"] for item in namespace.items("segmentry")} == set(KINDS)
    assert [event[:2] for event in namespace.events("Backup", "backup")] == [("Normal", "Streaming")]


@pytest.fixture
def writes(cluster, namespace):
    """Gives how often the operator has written its Lease, and anything else. The API server counts by FlowSchema."""
    account = {"kind": "ServiceAccount", "serviceAccount": {"namespace": cluster.operator.name, "name": RELEASE}}
    verbs = ["create", "update", "patch", "delete", "deletecollection"]
    names = [f"{namespace.name}-lease", f"{namespace.name}-other"]
    for precedence, (name, resource) in enumerate(zip(names, ["leases", "*"], strict=True), start=500):
        where = {"apiGroups": ["*"], "resources": [resource], "namespaces": ["*"], "clusterScope": True}
        spec = {
            "matchingPrecedence": precedence,
            "priorityLevelConfiguration": {"name": "workload-low"},
            "rules": [{"subjects": [account], "resourceRules": [{"verbs": verbs, **where}]}],
        }
        schema = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema"}
        namespace.apply({**schema, "metadata": {"name": name}, "spec": spec})

    def count():
        lines = namespace.kubectl("get", "--raw", "/metrics").ok().stdout.splitlines()
        wanted = "\n".join(line for line in lines if line.startswith("apiserver_flowcontrol_dispatched_requests_total"))
        found = [sample for family in text_string_to_metric_families(wanted) for sample in family.samples]
        return [sum(sample.value for sample in found if sample.labels["flow_schema"] == name) for name in names]

    yield count
    namespace.kubectl("delete", "flowschemas", *names).ok()


@pytest.mark.usefixtures("scene")
def test_an_idle_operator_writes_only_its_lease(namespace, writes, dead_address):
    namespace.apply(m.event_hub(dead_address, name="unused"))
    namespace.await_status("eventhub/unused")
    assert writes()[1] > 0, "the status of a new resource was not counted as a write"

    # The namespaces of earlier tests may still be going. A write that recurs would spoil every attempt.
    def quiet():
        leases, others = writes()
        time.sleep(QUIET_SECONDS)
        after = writes()
        assert after[1] == others
        return after[0] > leases

    eventually(quiet, "the operator to fall silent", timeout=300)
