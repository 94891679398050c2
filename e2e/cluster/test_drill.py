"""RestoreDrill under the operator: its key, its schedule, its Events and its metrics."""

import json

from harness import manifests as m
from harness.keys import Key
from harness.operator_api import operator_api
from harness.topics import filled_topic
from harness.waiting import eventually

DRILL = "restoredrill/drill"


def test_a_drill_succeeds_and_then_finds_damage(cluster, namespace, trip, kafka, tmp_path):
    topic, key = filled_topic(kafka, 20, partitions=2), Key(tmp_path)
    trip.backup(topic)

    namespace.apply(trip.manifests(key.secret, m.drill(signingKeyFrom=key.reference)))

    status = namespace.await_runs(DRILL, succeeded=1)
    assert (status["lastRun"]["recordsCompared"], status["lastRun"]["mismatches"]) == (20, 0)
    assert json.loads(trip.archive.get(status["lastRun"]["report"]))["signed"]["signature"]
    with operator_api(cluster) as api:

        def measured():
            own = [line for line in api.get("/metrics").text.splitlines() if namespace.name in line]
            return [line for line in own if line.startswith("segmentry_drill_last_success") and line[-2:] != " 0"]

        eventually(measured, "the time of the success")

    trip.archive.delete(trip.archive.segments(topic)[0]["uri"])
    namespace.patch(DRILL, schedule="0 0 4 29 2 ?")
    eventually(lambda: namespace.status(DRILL).get("nextRunTime"), "the next run")
    namespace.trigger(DRILL, "again")

    failed = namespace.await_runs(DRILL, succeeded=1, failed=1)
    assert ("is missing" in failed["message"], failed["lastSuccessTime"]) == (True, status["lastSuccessTime"])
    eventually(lambda: any(topic in str(event) for event in namespace.events("RestoreDrill", "drill")), "an Event")
    eventually(
        lambda: not [name for name in kafka.topics() if name.startswith("__segmentry-drill-")], "no scratch topic"
    )
