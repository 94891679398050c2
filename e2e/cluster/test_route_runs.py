"""Pinot's routes follow a run from its trigger to its end."""

import re
import time

from harness import manifests as m
from harness.operator_api import READ, operator_api, rule, token
from harness.purging import PART, Offline, ids, people
from harness.waiting import eventually

PURGE, REFRESH = "SegmentPurgeTask", "RefreshSegmentTask"
LEAP_DAY = "0 0 3 29 2 ?"


def schedule(api, namespace, task_type, task):
    answer = api.schedule(taskType=task_type, tableName="users_OFFLINE").json()
    assert answer == {task_type: answer.get(task_type), "generationErrors": "", "schedulingErrors": ""}
    assert re.fullmatch(rf"Task_{task_type}_{namespace.name}_{task}_\d{{13}}", answer[task_type])
    return answer[task_type]


def await_answer(api, path, expected):
    """A replica answers from its own copy, which may be a moment behind."""

    def answered():
        assert api.get(path).json() == expected
        return True

    eventually(answered, path, timeout=120)


def test_runs_keep_their_names_through_every_state(cluster, namespace, segmentry, bucket, proxy):
    users = Offline(segmentry, bucket, people(1, 2, 3))
    namespace.apply(users.manifests(users.task(schedule=LEAP_DAY), m.refresh(schedule=LEAP_DAY), via=proxy))
    caller = token(namespace, rule([*READ, "patch"]))
    namespace.await_status("table/users", phase="Ready", rows=3)
    request, metadata = users.request(ids(1)), f"/tasks/{PURGE}/users_OFFLINE/metadata"
    with operator_api(cluster) as api:
        api = api.using(caller)
        assert sorted(api.get("/tasks/tasktypes").json()) == ["MergeRollupTask", REFRESH, "RestoreDrill", PURGE]
        assert api.get(f"/tasks/{PURGE}/tasks").json() == []
        assert api.get(f"/tasks/{PURGE}/state").json() == "IN_PROGRESS"

        upload, began = proxy.hold(PART), int(time.time()) * 1000
        first = schedule(api, namespace, PURGE, "purge")
        assert api.get(f"/tasks/task/{first}/state").json() in ("NOT_STARTED", "IN_PROGRESS")
        upload.wait(180)
        second = schedule(api, namespace, PURGE, "purge")
        assert schedule(api, namespace, PURGE, "purge") == second, "a run that waits answers a further request"
        await_answer(api, f"/tasks/{PURGE}/taskstates", {first: "IN_PROGRESS", second: "NOT_STARTED"})
        processing = {"processed.input.files": [], "processing.input.files": [request]}
        eventually(lambda: api.get(metadata).json()["listFields"] == processing, "the file to be taken")
        [task] = [item for item in api.get("/overview").json()["resources"] if item["kind"] == PURGE]
        shown = [task[field] for field in ("schedule", "suspended", "queued", "mayTrigger", "problem")]
        assert shown == [LEAP_DAY, False, True, True, None]
        assert task["status"].keys().isdisjoint({"workers", "handled"})

        upload.release()
        await_answer(api, f"/tasks/{PURGE}/taskstates", {first: "COMPLETED", second: "COMPLETED"})
        watermark = namespace.status("purge/purge")["watermarkStartTimeMs"]
        assert began <= watermark <= time.time() * 1000
        assert api.get(metadata).json() == {
            "id": "users_OFFLINE",
            "simpleFields": {"watermark.start.time.ms": str(watermark)},
            "listFields": {"processed.input.files": [request], "processing.input.files": []},
            "mapFields": {},
        }
        assert users.left() == [2, 3]

        users.request(b"\xff\x00\xfe", "broken.csv")
        third, refresh = schedule(api, namespace, PURGE, "purge"), schedule(api, namespace, REFRESH, "refresh")
        states = {first: "COMPLETED", second: "COMPLETED", third: "FAILED"}
        await_answer(api, f"/tasks/{PURGE}/users_OFFLINE/state", states)
        assert sorted(api.get(f"/tasks/{PURGE}/tasks").json()) == list(states)
        assert {run: api.get(f"/tasks/task/{run}/state").json() for run in states} == states
        await_answer(api, f"/tasks/{REFRESH}/taskstates", {refresh: "COMPLETED"})
        assert (
            int(api.get(f"/tasks/{REFRESH}/users/metadata").json()["simpleFields"]["watermark.start.time.ms"]) >= began
        )

        namespace.patch("refresh/refresh", suspend=True)
        await_answer(api, f"/tasks/{REFRESH}/state", "STOPPED")
