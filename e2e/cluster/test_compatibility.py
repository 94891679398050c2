"""The released routes, metrics and `status -o json` are still there. `local/test_compatibility.py` has the rest."""

import json

import pytest

from harness import manifests as m
from harness import surface
from harness.cluster import command, new_namespace
from harness.operator_api import READ, operator_api, reach, rule, token
from harness.proxy import FaultProxy, Match
from harness.purging import COLUMNS, ids, json_lines, people
from harness.released import about, assert_kept
from harness.server import unique
from harness.settings import BINARY
from harness.topics import filled_topic
from harness.waiting import eventually

PURGE = "SegmentPurgeTask"
WORKLOADS = {
    "Backup": "backup",
    "Table": "loading",
    PURGE: "purge",
    "RefreshSegmentTask": "refresh",
    "Restore": "restore",
}
RESOURCES = {"EventHub": "source", "Storage": "sink", **WORKLOADS}
ROUTES = [
    "GET /",
    "GET /healthz",
    "GET /readyz",
    "GET /metrics",
    "GET /overview",
    "GET /tasks/tasktypes",
    "GET /tasks/task/{run}/state",
    "GET /tasks/{type}/tasks",
    "GET /tasks/{type}/taskstates",
    "GET /tasks/{type}/state",
    "GET /tasks/{type}/{table}/state",
    "GET /tasks/{type}/{table}/metadata",
    "GET /tasks/{type}/no-such-table/state",
    "POST /tasks/schedule",
]
# At one a second, the Restore's pod outlasts these tests.
RECORDS = 900
# The tests poll, because a replica answers from its own copy of the resources, which may be a moment behind.
CATCH_UP_SECONDS = 30


@pytest.fixture(scope="module")
def namespace(cluster):
    with new_namespace() as namespace:
        yield namespace


def worker_metrics(namespace, kind, name):
    """A pod has none until it has read the archive."""

    def scrape():
        pods = namespace.running(kind, name)
        assert pods, "no pod is running"
        [port] = [port for port in pods[0]["spec"]["containers"][0]["ports"] if port["name"] == "metrics"]
        try:
            with reach(pods[0], port["containerPort"]) as api:
                text = api.get("/metrics").text
        except OSError as error:
            raise AssertionError(error) from error
        lines = set(surface.metrics(text, kind=kind, namespace=namespace.name, name=name, worker="0"))
        assert any("store_retries" not in line for line in lines), "it has not reported its progress yet"
        return about(f"{kind} worker", lines)

    return eventually(scrape, f"the metrics of the pod of {kind}/{name}", timeout=120, interval=0.5)


@pytest.fixture(scope="module")
def scene(namespace, shared_kafka, shared_minio):
    """Applies every kind, and gives the workers' metrics. Uploads are held until each task's pod is scraped."""
    shared_kafka.start()
    shared_minio.start()
    bucket, topic = shared_minio.create_bucket(), filled_topic(shared_kafka, RECORDS)
    for path, users in {"users/a.json": [1, 2], "loading/a.json": [1], "loading/b.json": [2]}.items():
        bucket.put(path, json_lines(people(*users)))
    bucket.put("requests/a.csv", ids(2))
    with FaultProxy(shared_minio.port) as proxy:
        namespace.apply(
            [
                m.event_hub(shared_kafka.bootstrap),
                m.s3_storage(bucket, endpoint=proxy.endpoint),
                m.backup(topic, timeout=1),
                m.offline_table(bucket.uri("users/"), "JSON", COLUMNS),
                m.refresh(name="leap-day", schedule="0 0 3 29 2 ?"),
            ]
        )
        namespace.await_status("table/users", phase="Ready", rows=2)
        namespace.apply(m.offline_table(bucket.uri("users/"), "JSON", COLUMNS, inverted=["userId"]))
        namespace.await_status("table/users", phase="Ready", staleSegments=1)
        namespace.await_status("backup/backup", records=RECORDS)
        # A load reports once it has committed a file, so its second segment is the one to hold.
        uploads = proxy.hold(Match("PUT", r"/(users/segments/|loading/segments/0-0+1\.).*partNumber="), times=None)
        loading = m.offline_table(bucket.uri("loading/"), "JSON", COLUMNS, name="loading")
        restore = m.restore({topic: unique("restored")}, rateLimit={"recordsPerSecond": 1})
        namespace.apply([loading, m.purge(bucket.uri("requests/")), m.refresh(), restore])
        scraped = {fact for kind, name in WORKLOADS.items() for fact in worker_metrics(namespace, kind, name)}
        uploads.release()
        namespace.await_runs("purge/purge", succeeded=1)
        yield scraped


def eventually_kept(name, today):
    def kept():
        assert_kept(name, today())
        return True

    eventually(kept, f"all of {name}", timeout=CATCH_UP_SECONDS, interval=1)


def test_the_workers_keep_their_metrics(namespace, scene):
    assert_kept("worker-metrics.txt", scene)


@pytest.mark.usefixtures("scene")
def test_the_operator_keeps_its_metrics(cluster, namespace):
    def today():
        text = api.get("/metrics").text
        facts = about("operator", (line for line in surface.metrics(text) if line.startswith("segmentry_operator_")))
        for kind, name in RESOURCES.items():
            facts |= about(kind, surface.metrics(text, kind=kind, namespace=namespace.name, name=name))
        return facts

    with operator_api(cluster) as api:
        eventually_kept("operator-metrics.txt", today)


@pytest.mark.usefixtures("scene")
def test_status_keeps_its_json(namespace):
    printed = command(BINARY, "status", "-o", "json", "-n", namespace.name).ok().json()

    assert_kept("status-output.txt", {(item["kind"], line) for item in printed for line in surface.shape(item)})


@pytest.mark.usefixtures("scene")
def test_the_routes_keep_their_answers(cluster, namespace):
    started = namespace.status("purge/purge")["run"]["id"].partition("-")[0]
    run = f"Task_{PURGE}_{namespace.name}_purge_{started}"

    def describe(route):
        method, path = route.format(type=PURGE, table="users_OFFLINE", run=run).split()
        query = {"taskType": PURGE, "tableName": "users", "taskName": "purge"} if method == "POST" else {}
        answer = api.request(method, path, namespace=namespace.name, **query)
        content_type = answer.headers.get_content_type()
        yield f"{answer.status} {content_type}"
        if content_type == "application/json":
            yield from (line.replace(run, "{run}") for line in surface.shape(json.loads(answer.text)))

    def today():
        # Later runs are this test's own doing.
        return {(route, line) for route in ROUTES for line in describe(route) if not line.startswith("Task_")}

    with operator_api(cluster) as api:
        api = api.using(token(namespace, rule([*READ, "patch"])))
        eventually_kept("routes.txt", today)
