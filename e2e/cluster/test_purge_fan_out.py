"""A large purge is shared among pods, up to `tableMaxNumTasks`."""

from harness.purging import PART, Offline, ids, people, trace
from harness.waiting import eventually

TASK = "segmentpurgetask/purge"
# A run gets a pod for each 50 segments.
SEGMENTS = 150


def test_pods_are_capped_and_their_counts_add_up(namespace, segmentry, bucket, proxy):
    # The marked records are spread thinly, so that every pod has work but little of it.
    marked = range(0, SEGMENTS, 7)
    users = Offline(segmentry, bucket, *(people(1000 + n, *((1, 2) if n in marked else ())) for n in range(SEGMENTS)))
    namespace.apply(users.manifests(via=proxy))
    namespace.await_status("table/users", phase="Ready", segments=SEGMENTS)

    def at_work():
        pods = namespace.pods("SegmentPurgeTask", "purge")
        return [pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")]

    for user, cap, pods in [(1, 2, 2), (2, 0, 3)]:
        users.request(ids(user), f"{user}.csv")
        uploads = proxy.hold(PART, times=None)
        namespace.apply(users.task(tableMaxNumTasks=cap))
        uploads.wait(180)
        eventually(lambda pods=pods: [pod["status"]["phase"] for pod in at_work()] == ["Running"] * pods, "the pods")
        [job] = {pod["metadata"]["ownerReferences"][0]["name"] for pod in at_work()}
        spec = namespace.get(f"job/{job}")["spec"]
        assert (spec["completionMode"], spec["parallelism"]) == ("Indexed", pods)
        uploads.release()

        status = namespace.await_status(TASK, phase="Succeeded", totalProcessedInputFiles=user)
        assert status["lastRun"]["recordsPurged"] == status["lastRun"]["segmentsRewritten"] == len(marked)
        assert status["recordsPurged"] == user * len(marked)
        assert users.archive.holding(trace(user)) == []

    assert users.left() == [1000 + n for n in range(SEGMENTS)]
