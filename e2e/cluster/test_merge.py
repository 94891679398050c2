"""MergeRollupTask under the operator: the Backup's warning, fan-out, a schedule, Pinot's route and metrics."""

from harness import manifests as m
from harness.archive import Archive
from harness.operator_api import READ, operator_api, rule, token
from harness.proxy import Match
from harness.round_trip import holds
from harness.topics import filled_topic, numbered
from harness.waiting import eventually

KIND, TASK = "MergeRollupTask", "mergerolluptask/merge"


def test_a_merge_fans_out_beside_its_backup(cluster, namespace, segmentry, kafka, bucket, proxy):
    archive, topic = Archive(segmentry, bucket), filled_topic(kafka, 220, partitions=2)
    storage = m.s3_storage(bucket, endpoint=proxy.endpoint)
    namespace.apply([m.event_hub(kafka.bootstrap), storage, m.backup(topic, size=1)])
    namespace.await_status("backup/backup", segments=220)
    namespace.wait("backup/backup", "SmallSegments")
    uploads = proxy.hold(Match("PUT", r"\.parquet"), times=None)

    namespace.apply(m.merge(tableMaxNumTasks=2, bucketTimePeriod="36500d"))

    uploads.wait(120)
    eventually(lambda: len(namespace.running(KIND, "merge")) == 2, "two pods")
    uploads.release()
    run = namespace.await_runs(TASK, succeeded=1)["lastRun"]
    assert (run["segmentsMerged"], run["segmentsWritten"]) == (220, 2)
    assert archive.records(topic) == kafka.java.dump(topic)
    assert len(bucket.parquet()) == 2
    eventually(lambda: not holds(namespace.status("backup/backup"), "SmallSegments"), "the warning to go")
    assert namespace.events(KIND, "merge")

    namespace.patch(TASK, schedule="0 0 3 29 2 ?")
    eventually(lambda: namespace.status(TASK).get("nextRunTime"), "the next run")
    kafka.produce(topic, numbered(range(220, 226), partitions=2))
    eventually(lambda: len(archive.segments(topic)) == 8, "new segments")
    with operator_api(cluster) as api:
        caller = api.using(token(namespace, rule([*READ, "patch"])))
        answer = caller.schedule(taskType=KIND, taskName="merge", namespace=namespace.name).json()
        assert answer[KIND].startswith(f"Task_{KIND}_{namespace.name}_merge_")
        assert namespace.await_runs(TASK, succeeded=2)["lastRun"]["segmentsMerged"] == 6

        def measured():
            lines = api.get("/metrics").text.splitlines()
            own = [line for line in lines if line.startswith("segmentry_merge_segments") and namespace.name in line]
            return sorted(float(line.split()[-1]) for line in own) == [2, 6]

        eventually(measured, "the run's metrics")
    segmentry.verify(archive.location).ok()
