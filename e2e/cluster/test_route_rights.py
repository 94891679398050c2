"""Who may call which route, and which tasks a trigger reaches. No pod here finds a node, so no run ends."""

import pytest

from harness import manifests as m
from harness.cluster import new_namespace
from harness.operator_api import READ, operator_api, reach, rule, token
from harness.waiting import eventually

PURGE, REFRESH = "SegmentPurgeTask", "RefreshSegmentTask"
TRIGGER = "segmentry.io/trigger"
PURGES = ["segmentpurgetasks"]
NO_NODE = {"nodeSelector": {"pool": "absent"}}
LEAP_DAY = {"schedule": "0 0 3 29 2 ?", **NO_NODE}
READ_ROUTES = [
    "/tasks/tasktypes",
    "/tasks/{type}/tasks",
    "/tasks/{type}/taskstates",
    "/tasks/{type}/state",
    "/tasks/{type}/users/state",
    "/tasks/{type}/users/metadata",
    "/tasks/task/{run}/state",
    "/overview",
]


def populate(namespace, bucket):
    def table(name, **options):
        return m.offline_table(bucket.uri("data/"), "JSON", {"id": "LONG"}, name=name, **NO_NODE, **options)

    requests = bucket.uri("requests/")
    tables = [table("users", config={"tableName": "myTable"}), table("orders"), table("bare")]
    tasks = [
        m.purge(requests, **LEAP_DAY),
        m.purge(requests, name="orders", table="orders", **LEAP_DAY),
        m.purge(requests, name="suspended", table="orders", suspend=True, **LEAP_DAY),
        m.refresh(**LEAP_DAY),
    ]
    namespace.apply([m.s3_storage(bucket), tables, tasks])


@pytest.fixture(scope="module")
def both(cluster, shared_minio):
    """Two namespaces with the same resources."""
    with new_namespace() as home, new_namespace() as other:
        for namespace in (home, other):
            populate(namespace, shared_minio.create_bucket())
        other.await_status("refresh/refresh", phase="Pending")
        yield home, other


@pytest.fixture(scope="module")
def namespace(both):
    return both[0]


@pytest.fixture(scope="module")
def other(both):
    return both[1]


@pytest.fixture(scope="module")
def api(cluster):
    with operator_api(cluster) as api:
        yield api


@pytest.fixture(scope="module")
def callers(api, namespace, other):
    """All but `both` and `everywhere` have rights in the first namespace alone."""
    everything = rule([*READ, "patch"])
    tokens = {
        "nobody": token(namespace),
        "reader": token(namespace, rule(READ)),
        "owner": token(namespace, everything),
        "one task": token(namespace, rule(["get", "patch"], PURGES, ["orders"])),
        "both": token(namespace, everything, also_in=[other]),
        "everywhere": token(namespace, rule(READ), everywhere=True),
    }
    return {name: api.using(value) for name, value in tokens.items()}


@pytest.fixture(scope="module")
def runs(callers, both):
    """The name of a run of `purge` in each namespace."""
    caller = callers["both"]
    names = [caller.schedule(taskType=PURGE, taskName="purge", namespace=each.name).json()[PURGE] for each in both]
    started = dict.fromkeys(names, "IN_PROGRESS")
    eventually(lambda: caller.get(f"/tasks/{PURGE}/taskstates").json() == started, "the runs to start")
    return names


@pytest.fixture
def triggered(both, runs):
    """Gives the tasks that were triggered in this test, the second namespace's as `other/NAME`."""
    # A trigger that still waits would answer for a new one.
    for each in both:
        each.kubectl("annotate", "purge,refresh", "--all", f"{TRIGGER}-").ok()

    def annotated():
        return sorted(
            prefix + task["metadata"]["name"]
            for prefix, each in zip(("", "other/"), both, strict=True)
            for task in each.items("purge,refresh")
            if TRIGGER in task["metadata"].get("annotations", {})
        )

    return annotated


def test_health_and_metrics_are_open_on_every_replica(cluster):
    pods = cluster.replicas()

    assert len(pods) == 2
    for pod in pods:
        with reach(pod) as api:
            assert [api.get(path).status for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
            api.get("/overview").error(401)


@pytest.mark.parametrize("route", READ_ROUTES)
def test_a_read_route_needs_a_token_with_rights(api, callers, runs, route):
    path = route.format(type=PURGE, run=runs[0])

    assert "token" in api.get(path).error(401)
    api.using("not-a-token").get(path).error(401)
    callers["nobody"].get(path).error(403)
    assert callers["reader"].get(path).json()


@pytest.mark.parametrize("route", [route for route in READ_ROUTES if "{" in route])
def test_rights_in_one_namespace_do_not_read_another(callers, other, runs, route):
    path = route.format(type=PURGE, run=runs[1])

    callers["reader"].get(path, namespace=other.name).error(403)
    assert callers["everywhere"].get(path, namespace=other.name).json()


def test_lists_hold_only_what_the_caller_may_read(callers, namespace, other, runs):
    def seen(caller):
        resources = callers[caller].get("/overview").json()["resources"]
        return {(item["namespace"], item["kind"], item["name"]): item.get("mayTrigger") for item in resources}

    assert seen("one task") == {(namespace.name, PURGE, "orders"): True}
    assert {key[0] for key in seen("reader")} == {namespace.name}
    assert not any(seen("reader").values())
    assert {key[0] for key in seen("everywhere")} >= {namespace.name, other.name}
    for route in ("tasks", "taskstates"):
        listed = {name: callers[name].get(f"/tasks/{PURGE}/{route}").json() for name in ("one task", "reader", "both")}
        assert [[run for run in runs if run in found] for found in listed.values()] == [[], runs[:1], runs]
    callers["one task"].get(f"/tasks/{PURGE}/users/metadata").error(403)
    callers["one task"].get(f"/tasks/task/{runs[0]}/state").error(403)
    assert callers["one task"].get(f"/tasks/{PURGE}/orders/metadata").json()["id"] == "orders"


def test_the_page_holds_no_data_and_asks_for_a_token(api, callers, namespace):
    pages = [caller.get("/") for caller in (api, api.using("not-a-token"), callers["reader"])]

    assert [page.status for page in pages] == [401, 401, 200]
    assert {(page.headers.get_content_type(), page.text) for page in pages} == {("text/html", pages[0].text)}
    assert namespace.name not in pages[0].text


@pytest.mark.parametrize("task_type", [PURGE, REFRESH])
def test_a_refused_trigger_changes_nothing(api, callers, other, triggered, task_type):
    for query in ({"taskType": task_type}, {"taskType": task_type, "tableName": "myTable_OFFLINE"}):
        api.schedule(**query).error(401)
        api.using("not-a-token").schedule(**query).error(401)
        callers["nobody"].schedule(**query).error(403)
        callers["reader"].schedule(**query).error(403)
        callers["owner"].schedule(**query, namespace=other.name).error(403)
    callers["one task"].schedule(taskType=task_type, tableName="users").error(403)

    assert triggered() == []


@pytest.mark.parametrize(
    ("caller", "query", "reached"),
    [
        ("owner", {"taskType": PURGE}, ["orders", "purge"]),
        ("owner", {"taskType": REFRESH}, ["refresh"]),
        ("owner", {}, ["orders", "purge", "refresh"]),
        ("one task", {}, ["orders"]),
        ("one task", {"taskType": PURGE, "tableName": "orders"}, ["orders"]),
        ("both", {"taskType": REFRESH}, ["other/refresh", "refresh"]),
        ("owner", {"taskType": REFRESH, "tableName": "myTable_OFFLINE"}, ["refresh"]),
        ("owner", {"taskType": PURGE, "tableName": "myTable"}, ["purge"]),
        ("owner", {"tableName": "users_OFFLINE"}, ["purge", "refresh"]),
        ("owner", {"taskType": PURGE, "tableName": "orders"}, ["orders", "suspended"]),
        ("owner", {"taskType": PURGE, "taskName": "suspended"}, ["suspended"]),
    ],
    ids=str,
)
def test_which_tasks_a_trigger_reaches(callers, triggered, caller, query, reached):
    answer = callers[caller].schedule(**query).json()

    assert triggered() == reached
    assert (answer.pop("generationErrors"), answer.pop("schedulingErrors")) == ("", "")
    assert sum(len(names.split(",")) for names in answer.values() if names) == len(reached)


def test_a_namespace_settles_a_clash(callers, namespace, other, triggered):
    query = {"taskType": REFRESH, "tableName": "myTable_OFFLINE"}

    clash = callers["both"].schedule(**query).error(409)
    assert [word for word in (namespace.name, other.name, "namespace") if word not in clash] == []
    callers["both"].get(f"/tasks/{PURGE}/myTable_OFFLINE/metadata").error(409)
    assert triggered() == []

    assert other.name in callers["both"].schedule(**query, namespace=other.name).json()[REFRESH]
    assert triggered() == ["other/refresh"]


def test_a_mistake_is_named_and_triggers_nothing(callers, triggered):
    owner = callers["owner"]

    assert "tablename" in owner.schedule(taskType=PURGE, tablename="users").error(400)
    assert "UpsertCompactionTask" in owner.schedule(taskType="UpsertCompactionTask").error(404)
    assert "absent" in owner.schedule(taskType=PURGE, tableName="absent").error(404)
    assert "users_REALTIME" in owner.schedule(taskType=PURGE, tableName="users_REALTIME").error(404)
    assert "bare" in owner.schedule(taskType=PURGE, tableName="bare").error(404)
    assert "absent" in owner.schedule(taskType=PURGE, taskName="absent").error(404)
    assert owner.schedule(taskName="absent").error(404) == "there is no task named `absent`"
    assert "UpsertCompactionTask" in owner.get("/tasks/UpsertCompactionTask/tasks").error(404)
    assert "absent" in owner.get(f"/tasks/{PURGE}/absent/metadata").error(404)
    owner.get("/tasks/task/Task_absent/state").error(404)
    owner.get("/tasks/schedule").error(405)
    assert triggered() == []
