"""Tables and refresh under the operator: staleness, fan-out, owned tasks and scheduled loads."""

import json

from harness import manifests as m
from harness.minio import ACCESS_KEY, SECRET_KEY
from harness.proxy import Match
from harness.tables import counts, json_lines
from harness.waiting import eventually

OLD = {"id": "INT"}
NEW = {"id": "INT", "city": "STRING"}
REFRESH = "refreshsegmenttask/refresh"


def put(bucket, *ids):
    """One file, and so one segment, for each id."""
    for n in ids:
        bucket.put(f"input/{n:03}.json", json_lines([{"id": n, "city": f"c{n}"}]))


def users(bucket, columns, **options):
    return m.offline_table(bucket.uri("input/"), "JSON", columns, **options)


def cities(bucket):
    return sorted((row["id"], row.get("city")) for row in bucket.rows("archive/"))


def test_a_large_run_fans_out_to_no_more_than_table_max_num_tasks(namespace, bucket, proxy):
    total = 151  # Enough for more than two pods.
    put(bucket, *range(total))
    namespace.apply([m.s3_storage(bucket, endpoint=proxy.endpoint), users(bucket, OLD)])
    loaded = namespace.await_status("table/users", phase="Ready", segments=total, staleSegments=0)
    namespace.apply(users(bucket, NEW))
    edited = namespace.await_status("table/users", phase="Ready", staleSegments=total)
    assert edited["schemaChangedTime"] > loaded["schemaChangedTime"]
    assert edited["configChangedTime"] == loaded["configChangedTime"]
    proxy.reset()
    uploads = proxy.hold(Match("PUT", r"\.parquet"), times=None)

    namespace.apply(m.refresh(tableMaxNumTasks=2))

    def at_work():
        pods = namespace.pods("RefreshSegmentTask", "refresh")
        return [pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")]

    uploads.wait(120)
    eventually(lambda: [pod["status"]["phase"] for pod in at_work()] == ["Running"] * 2, "two pods")
    jobs = [job["spec"] for job in namespace.items("jobs") if job["spec"].get("completions", 1) > 1]
    assert [(job["completionMode"], job["parallelism"]) for job in jobs] == [("Indexed", 2)]
    uploads.release()
    status = namespace.await_status(REFRESH, phase="Succeeded", staleSegments=0)
    assert (counts(status), status["lastRun"]["segmentsStale"]) == ((total, 0, 0), total)
    begun = {request.path.split("?")[0] for request in proxy.requests(Match("POST", r"\.parquet\?uploads"))}
    assert len(begun) == total, "a segment was rebuilt twice"
    namespace.await_status("table/users", rows=total, staleSegments=0)
    assert cities(bucket) == [(n, f"c{n}") for n in range(total)]


def test_a_table_owns_its_tasks_and_keeps_inline_keys_to_itself(cluster, namespace, bucket, proxy):
    put(bucket, 1, 2)
    request = bucket.put("requests/a.csv", "id\n1\n")
    tasks = {
        "RefreshSegmentTask": {"tableMaxNumTasks": "3", "schedule": "0 0 3 1 1 ?"},
        "SegmentPurgeTask": {
            "table.max.num.tasks": 4,
            "inputDirURI": bucket.uri("requests/"),
            "input.fs.prop.accessKey": ACCESS_KEY,
            "input.fs.prop.secretKey": SECRET_KEY,
            "input.fs.prop.endpoint": proxy.endpoint,
        },
    }
    refresh, purge = "refreshsegmenttask/users-refresh", "segmentpurgetask/users-purge"

    def apply(columns):
        namespace.apply([m.s3_storage(bucket), users(bucket, columns, config={"task": {"taskTypeConfigsMap": tasks}})])

    apply(OLD)
    namespace.await_status("table/users", phase="Ready", rows=2)
    namespace.wait("table/users", "InlineCredentials")
    apply(NEW)
    namespace.await_status("table/users", staleSegments=2)

    owned = [namespace.get(name) for name in (refresh, purge)]
    assert [task["spec"]["tableMaxNumTasks"] for task in owned] == [3, 4]
    assert [task["metadata"]["ownerReferences"][0]["name"] for task in owned] == ["users", "users"]
    assert [task["status"].get("lastRun") for task in owned] == [None, None], "a task ran unasked"
    assert owned[0]["status"]["nextRunTime"].endswith("-01-01T03:00:00Z")

    namespace.trigger(refresh, "now")
    assert counts(namespace.await_status(refresh, phase="Succeeded")) == (2, 0, 0)
    namespace.trigger(purge, "now")
    namespace.await_status(purge, phase="Succeeded", processedInputFiles=[request])
    namespace.await_status("table/users", rows=1, staleSegments=0)
    assert cities(bucket) == [(2, "c2")]
    assert proxy.requests(Match("GET", "/requests/a.csv"))

    places = {
        "resources": namespace.kubectl("get", "refresh,purge,jobs,pods,configmaps,events", "-o", "json").ok().stdout,
        "status": json.dumps(namespace.status("table/users")),
        "logs": namespace.logs() + cluster.operator.logs(),
    }
    assert [place for place, text in places.items() if ACCESS_KEY in text or SECRET_KEY in text] == []
    assert [secret["metadata"]["name"] for secret in namespace.items("secrets")] == ["sink-s3"]
    assert bucket.holding(ACCESS_KEY.encode(), SECRET_KEY.encode()) == []

    del tasks["SegmentPurgeTask"]
    apply(NEW)
    eventually(lambda: not namespace.items("segmentpurgetasks"), "the purge task to go")
    assert len(namespace.items("refreshsegmenttasks")) == 1


def test_files_load_on_an_edit_and_on_the_schedule(namespace, bucket):
    put(bucket, 1)
    namespace.apply([m.s3_storage(bucket), users(bucket, NEW)])
    namespace.await_status("table/users", phase="Ready", rows=1)
    put(bucket, 2)
    namespace.apply(users(bucket, NEW, config={"tenants": {"broker": "other"}}))
    namespace.await_status("table/users", phase="Ready", rows=2)

    namespace.patch("table/users", input={"schedule": "*/5 * * * * ?"})
    eventually(lambda: namespace.status("table/users").get("run", {}).get("trigger") == "schedule", "a scheduled run")
    put(bucket, 3)

    status = namespace.await_status("table/users", rows=3, totalLoadedInputFiles=3)
    assert status["nextRunTime"]
    assert cities(bucket) == [(1, "c1"), (2, "c2"), (3, "c3")]
