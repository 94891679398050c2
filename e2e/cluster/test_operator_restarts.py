"""The operator loses its leader, or is upgraded, in the middle of work: no run is repeated and none is lost."""

import json

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cluster import CHART, NEXT, Cluster, command
from harness.load import Load
from harness.operator_api import READ, reach, rule, token
from harness.purging import PART, Offline, ids, people, trace
from harness.topics import read
from harness.waiting import eventually

PURGE, REFRESH, BACKUP = "purge/purge", "refresh/refresh", "backup/backup"
# Enough for a second pod, so that the run has stages for the next leader to go on with.
SEGMENTS = 100


def test_a_purge_outlives_the_leader(cluster, namespace, segmentry, bucket, proxy):
    marked = range(0, SEGMENTS, 11)
    users = Offline(segmentry, bucket, *(people(1000 + n, *([1] if n in marked else [])) for n in range(SEGMENTS)))
    namespace.apply(users.manifests(m.refresh(suspend=True), via=proxy))
    caller = token(namespace, rule([*READ, "patch"]))
    namespace.await_status("table/users", phase="Ready", segments=SEGMENTS)
    request, uploads = users.request(ids(1)), proxy.hold(PART, times=None)
    namespace.apply(users.task())
    uploads.wait(180)
    run = namespace.status(PURGE)["run"]
    assert run["stage"] == "Work"
    leader = cluster.leader()

    [survivor] = cluster.crash_leader()
    uploads.release()
    with reach(survivor) as follower:
        follower.using(caller).schedule(taskName="refresh").json()

    status = namespace.await_runs(PURGE, succeeded=1)
    assert cluster.leader() not in ("", leader)
    assert [finished["id"] for finished in status["recentRuns"]] == [run["id"]]
    assert (status["recordsPurged"], status["processedInputFiles"]) == (len(marked), [request])
    assert users.left() == [1000 + n for n in range(SEGMENTS)]
    assert users.archive.holding(trace(1)) == []
    assert len(users.receipts()) == 1
    namespace.await_runs(REFRESH, succeeded=1)
    namespace.await_runs("table/users", succeeded=1)
    assert [reason for _, reason, _ in namespace.events("SegmentPurgeTask", "purge")] == ["RunStarted", "RunSucceeded"]


@pytest.fixture
def upgrade(cluster, tmp_path, monkeypatch):
    """Upgrades to another image tag and to JSON logs, from the packaged chart. Gives the new image."""
    monkeypatch.chdir(tmp_path)
    command("helm", "package", CHART).ok()
    [package] = tmp_path.glob("*.tgz")

    def run():
        Cluster(cluster.image + NEXT).install("--set=log.format=json", chart=package)
        return cluster.image + NEXT

    yield run
    cluster.install()


def images(namespace, kind, name):
    return [pod["spec"]["containers"][0]["image"] for pod in namespace.pods(kind, name)]


def test_helm_upgrade_under_a_running_backup(cluster, upgrade, namespace, kafka, minio, segmentry, bucket, proxy):
    topic, topics = kafka.create_topic(partitions=2), minio.create_bucket()
    users = Offline(segmentry, bucket, people(1, 2, 3))
    backup = [
        m.event_hub(kafka.bootstrap),
        m.s3_storage(topics, name="topics"),
        m.backup(topic, sink="topics", timeout=3),
    ]
    namespace.apply(users.manifests(backup, via=proxy))
    with Load(kafka, topic, users=5):
        namespace.await_status("table/users", phase="Ready", rows=3)
        users.request(ids(1))
        upload = proxy.hold(PART)
        namespace.apply([users.task(), m.refresh()])
        upload.wait(180)
        held = namespace.status(PURGE)["run"]["id"]
        namespace.trigger(PURGE, "queued")
        refreshed = namespace.await_runs(REFRESH, succeeded=1)["recentRuns"]
        eventually(lambda: namespace.status(BACKUP).get("records"), "the first commit", timeout=180)

        image = upgrade()
        eventually(lambda: images(namespace, "Backup", "backup") == [image], "the Backup's new pod", timeout=180)
        upload.release()
        so_far = sum(kafka.end_offsets(topic))
        eventually(lambda: namespace.status(BACKUP)["records"] > so_far, "the new pod to commit", timeout=180)

    produced = read(kafka, topic)
    namespace.await_status(BACKUP, phase="Streaming", records=len(produced), lag=0, gaps=[])
    assert Archive(segmentry, topics).records(topic) == produced
    purge = namespace.await_runs(PURGE, succeeded=2)
    assert [(run["id"] == held, run["trigger"]) for run in purge["recentRuns"]] == [(True, "spec"), (False, "trigger")]
    assert (purge["recordsPurged"], users.left()) == (1, [2, 3])
    assert namespace.status(REFRESH)["recentRuns"] == refreshed
    namespace.await_runs("table/users", succeeded=1)

    [worker] = namespace.pods("Backup", "backup")
    for place, pod in [(cluster.operator, cluster.leader()), (namespace, worker["metadata"]["name"])]:
        lines = [json.loads(line) for line in place.kubectl("logs", pod).ok().stdout.splitlines()]
        assert lines, f"{pod} logged nothing"
        assert all({"timestamp", "level"} <= line.keys() for line in lines), lines
